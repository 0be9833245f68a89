"""One training step of a public model, as a target for `repro audit`. It downloads the model.

    repro audit --with transformers --with torchvision -- python scripts/public_models.py NAME DTYPE

NAME is a model on Hugging Face, or one of torchvision's, which starts from random weights.
"""

import sys
from typing import Any

import torch
import torch.nn.functional as F

TEXTS = [
    "The harbour froze early that winter, and the ferries stayed in port until the middle of March.",
    "Add the flour a little at a time, and stir until the dough no longer sticks to the bowl.",
    "She checked the sum twice.",
    "A bridge that carries trains must be inspected more often than one that carries only people.",
]


def images(dtype: torch.dtype) -> torch.Tensor:
    """Smooth, as photographs are."""
    return F.interpolate(torch.randn(2, 3, 14, 14), size=224, mode="bilinear").to(dtype)


def torchvision_loss(name: str, dtype: torch.dtype) -> torch.Tensor:
    model = __import__("torchvision").models.get_model(name).to(dtype)
    return F.cross_entropy(model(images(dtype)).float(), torch.tensor([3, 7]))


def hub_loss(name: str, dtype: torch.dtype) -> torch.Tensor:
    transformers: Any = __import__("transformers")
    model = transformers.AutoModel.from_pretrained(name).to(dtype)
    if model.main_input_name == "pixel_values":
        inputs = {"pixel_values": images(dtype)}
    else:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        inputs = dict(tokenizer(TEXTS, padding=True, return_tensors="pt"))
    if model.config.is_encoder_decoder:
        inputs["decoder_input_ids"] = inputs["input_ids"]
    features = model(**inputs).last_hidden_state.float()
    return F.mse_loss(features, torch.randn_like(features))


if __name__ == "__main__":
    torch.manual_seed(0)
    name, dtype = sys.argv[1], getattr(torch, sys.argv[2])
    loss = (hub_loss if "/" in name else torchvision_loss)(name, dtype)
    torch.autograd.backward(loss)
    print(f"loss {loss.item():.5f}")
