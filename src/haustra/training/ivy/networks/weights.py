"""The trainable weights that travel inside a model file, so that training can go on from it."""

import base64
from collections.abc import Sequence

import safetensors.torch

from haustra.errors import HaustraError
from haustra.runtime.model import WEIGHTS_KEY, Model
from haustra.training.ivy.networks.base import Network


def weights_as_text(network: Network) -> str:
    """Kernels in float16, which halves the file. Norms' statistics can be too small for that."""
    state = {
        name: (value.half() if value.ndim > 1 else value).contiguous()
        for name, value in network.state_dict().items()
    }
    return base64.b64encode(safetensors.torch.save(state)).decode()


def inherit(network: Network, parent: Model, class_names: Sequence[str]) -> Network:
    """Load the parent's weights. A class that is new starts as a copy of the parent's first."""
    if not parent.metadata(WEIGHTS_KEY):
        raise HaustraError(f"{parent.path}: it holds no trainable weights, so nothing can learn from it.")
    known = parent.info.class_names
    state = safetensors.torch.load(base64.b64decode(parent.metadata(WEIGHTS_KEY)))
    sources = [known.index(name) if name in known else 0 for name in class_names]
    if state.keys() != network.state_dict().keys():
        raise HaustraError(f"{parent.path}: its layers are not this version's, so nothing can learn from it.")
    network.load_state_dict(network.with_classes(state, sources))
    return network
