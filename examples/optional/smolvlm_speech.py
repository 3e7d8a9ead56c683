"""Inner speech from a pretrained model, on a few frames of the house. Any function of images can take its place.

It needs `pip install torch torchvision transformers num2words`, and downloads about 500 MB of weights.
"""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

from innerspeech.envs import World
from innerspeech.experiments import (
    AgentConfig,
    DemonstrationConfig,
    OptimizerConfig,
    collect_demonstrations,
    load_agent,
    train_agent,
)

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
QUESTION = [{"type": "image"}, {"type": "text", "text": "Describe the objects in one short sentence."}]

processor = AutoProcessor.from_pretrained(MODEL, do_image_splitting=False)  # one tile is plenty for a small frame
model = AutoModelForImageTextToText.from_pretrained(MODEL, dtype="float32")
prompt = processor.apply_chat_template([{"role": "user", "content": QUESTION}], add_generation_prompt=True)


def describe(images: np.ndarray) -> list[str]:
    """uint8 `[frame, height, width, 3]` to a caption for each frame."""
    pictures = [[Image.fromarray(image)] for image in images]
    inputs = processor(text=[prompt] * len(images), images=pictures, return_tensors="pt")
    answers = model.generate(**inputs, max_new_tokens=20, do_sample=False)[:, inputs["input_ids"].shape[1] :]
    captions = [text.strip() for text in processor.batch_decode(answers, skip_special_tokens=True)]
    print(*captions, sep="\n")
    return captions


with tempfile.TemporaryDirectory() as scratch:
    demonstrations, agent = Path(scratch, "demonstrations"), Path(scratch, "agent")
    collect_demonstrations(World(), demonstrations, DemonstrationConfig(episodes=3, step_limit=2))
    train_agent(demonstrations, agent, AgentConfig(optimizer=OptimizerConfig(updates=25), lanes=2), captioner=describe)
    print("The agent's words:", *load_agent(agent).model.vocabulary.words)
