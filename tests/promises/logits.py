"""What a stored model computes from fixed inputs. It runs alike with this release and with b18d8e2."""

import jax
import numpy as np

from innerspeech.experiments.training.models import TrainedAgent, TrainedCaptioner


def inputs(model, length):
    rng = np.random.default_rng(0)
    blocks = rng.integers(256, size=(2, 3, model.height // 2, model.width // 2, 3), dtype=np.uint8)
    tokens = rng.integers(2, len(model.vocabulary) - len(getattr(model, "learned", ())), size=(2, 3, length))
    tokens[1, :, -2:] = 1, 0
    return blocks.repeat(2, axis=2).repeat(2, axis=3), tokens


def agent_logits(agent, image, text):
    spans = np.array(agent.state_spans).reshape(-1, 2)
    state = spans[:, 0] + np.linspace(-1, 2, 6)[:, None] * np.ptp(spans, axis=1)
    _, percept = agent.perceive(agent.blank_memory(2), image, text, np.zeros((2, 3), bool), state=state)
    said = [agent.speech_logits(percept, purpose, text.reshape(6, -1)[:, :2]) for purpose in (0, 1)]
    return [*agent.movement_logits(percept), *(logits[..., 1:] for logits in said), percept.focus]


def captioner_logits(captioner, image, text):
    view = captioner.look(image[0])
    return [captioner.caption_logits(view, text[0, :, None])[..., 1:]]


def logits_of(folder):
    is_agent = TrainedAgent.card_path(folder).exists()
    model = (TrainedAgent if is_agent else TrainedCaptioner).load(folder)
    method = agent_logits if is_agent else captioner_logits
    parts = jax.jit(
        lambda *given: model.module.apply({"params": jax.device_put(model.weights)}, *given, method=method)
    )(*inputs(model, 5))
    return np.concatenate([np.ravel(part) for part in parts])


def stored_models(root):
    return sorted(card.parent for name in ("agent", "captioner") for card in root.rglob(f"{name}.json"))


def actions_of(actor):
    """In six steps, under an instruction that has the agent's last word."""
    model, found = actor.model, []
    cameras = model.observed.cameras_of(model.width, model.height)
    for step in range(6):
        rng = np.random.default_rng(step)
        seen = {each.name: rng.integers(256, size=(*each.recorded[::-1], 3), dtype=np.uint8) for each in cameras}
        seen |= {name: np.mean(spans, axis=1) + step for name, spans in model.observed.states.items()}
        found.append([*actor.select_action(seen | {"task": model.vocabulary.words[-1]}), actor.attention().sum()])
    return np.array(found)
