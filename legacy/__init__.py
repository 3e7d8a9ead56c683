"""What earlier releases stored: `migrate` brings their documents up to date, and the rest runs their networks."""
