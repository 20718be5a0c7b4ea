"""Synthetic GCT weights in the released file format, and images to run them on.

    python test/synthetic_gct.py FILE [full|small] [SALT]

writes 4.6 GB, or 0.14 GB. With no salt, these are the inputs from which the original code computed the arrays in
gct/reference. The weights are random: their poses mean nothing.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from synthetic import generator, weights

REFERENCE = Path(__file__).parent / "gct" / "reference"
VECTORS = np.load(REFERENCE / "gct_vectors.npz")
# These make the activations so small that each normalisation's epsilon matters.
QUIET = (
    *("*gamma", "*_token", "*register_tokens", "*pos_embed"),
    *("aggregator.patch_embed.patch_embed.*", "aggregator.patch_embed.norm.*"),
    *("camera_head.token_norm.*", "camera_head.poseLN_modulation.*"),
)


def shapes(size):
    return json.loads((REFERENCE / "gct_shapes.json").read_text() if size == "full" else str(VECTORS["small_shapes"]))


def images(frames, height, width, salt=""):
    r = generator("images", salt)
    tint = r.randint(0, 96, (frames, 1, 1, 3))
    coarse = r.randint(0, 96, (frames, -(-height // 14), -(-width // 14), 3)).repeat(14, 1).repeat(14, 2)
    return (tint + coarse[:, :height, :width] + r.randint(0, 64, (frames, height, width, 3))).astype(np.uint8)


def write(file, size="full", salt="", quiet=False):
    torch.save(weights(shapes(size), salt, dict.fromkeys(QUIET, 0.003) if quiet else None), file)
    return file


if __name__ == "__main__":
    write(*sys.argv[1:]) if len(sys.argv) > 1 else sys.exit(__doc__)
