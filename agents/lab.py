import ast
import os

_S = dict(p.split("=") for p in os.environ.get("X", "").split())


def X(name, default):
    return ast.literal_eval(_S[name]) if name in _S else default
