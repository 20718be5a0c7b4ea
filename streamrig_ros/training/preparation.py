"""Sets up the frozen part of a training: the views, the front-end and its projection."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from streamrig_ros.errors import InputError
from streamrig_ros.network.device import choose_precision
from streamrig_ros.network.folder import with_views
from streamrig_ros.network.hub import find_backend, sha256
from streamrig_ros.network.loading import frontend_file, frontend_from, load_projection
from streamrig_ros.network.models import BARE, RELEASED, Model
from streamrig_ros.network.preprocessing import as_mounted
from streamrig_ros.network.small_frontend import SmallFrontend
from streamrig_ros.network.views import plain_view
from streamrig_ros.training.cache import Encoder
from streamrig_ros.training.recipe import Recipe
from streamrig_ros.training.sources import Source
from streamrig_ros.training.storage import digest, read_tensors, write_tensors
from streamrig_ros.training.team import Team

# The projection is fitted to this many pairs of rigs, from the first walks: adding later ones leaves the cache valid.
_SAMPLED_PAIRS, _SAMPLED_WALKS = 192, 48


def prepared(
    recipe: Recipe, sources: list[Source], start: tuple[Path, Model] | None, cache: Path, team: Team
) -> Encoder:
    """`start` is the file that the back-end starts from. If that knows a projection, it is kept."""
    file, dtype = frontend_file(recipe.frontend, recipe.encoding), choose_precision("auto", team.device, paper=False)
    stride = recipe.rig_stride * sources[0].every  # A run gets all the frames.
    model = replace(BARE, encoding=recipe.encoding, sizes=recipe.sizes, rig_stride=stride, frontend_sha256=sha256(file))
    frontend = frontend_from(file, recipe.encoding, team.device, dtype)
    encoder = Encoder(
        frontend, _viewing(model, recipe.views, sources[0]), digest(model.frontend_sha256, dtype), team.device
    )
    if not isinstance(frontend, SmallFrontend):
        return encoder
    if start and start[1].encoding == recipe.encoding:
        load_projection(frontend, start[0])
    else:
        sampled = sources[:_SAMPLED_WALKS]
        path = cache / f"projection-{digest([encoder.folder(each, cache).name for each in sampled])}.safetensors"
        if team.leads and not path.exists():
            frontend.projection.fit(_sample(frontend, encoder, sampled))
            write_tensors(path, "projection", frontend.projection.state_dict(), {})
        team.wait()
        frontend.projection.load_state_dict(read_tensors(path, "projection")[0])
    projection = [tensor.cpu().numpy().tobytes() for tensor in frontend.projection.state_dict().values()]
    return replace(encoder, key=digest(encoder.key, projection))


def _viewing(model: Model, name: str, first: Source) -> Model:
    """With the views of the model `name`, or else those that the first walk's cameras give."""
    if not name:
        views = [plain_view(camera.lens, model.encoding.side) for camera in first.rig.cameras]
        return with_views(replace(model, name="in training"), as_mounted(first.rig, views).rig, "")
    other = RELEASED.get(name.lower()) or find_backend(name)[1]
    if not other.rig or other.encoding.side != model.encoding.side:
        raise InputError(f"views {name}: has no views of {model.encoding.side} pixels. Name another model, or none.")
    return with_views(replace(model, name=name), other.rig, other.views)


@torch.no_grad()
def _sample(frontend: SmallFrontend, encoder: Encoder, sources: list[Source]) -> torch.Tensor:
    """Tokens [n, 2, patches, 2, width] of successive rigs' views."""
    pairs = []
    for source in sources:
        every = max(2, len(source) * len(sources) // _SAMPLED_PAIRS)
        rigs = encoder.views(source, source.frames(lambda index, every=every: index % every >= every - 2))  # type: ignore[misc]
        for (_, before), (_, after) in zip(rigs, rigs, strict=False):
            pairs.append(frontend.tokens(torch.from_numpy(np.stack([before, after], axis=1)).to(encoder.device)))
    if not pairs:
        raise InputError(f"{sources[0].name}: too short for a window. It needs at least two rigs with every image.")
    return torch.cat(pairs)
