"""A run's trained model, for applying. Those of sedmeta's own methods load without Lightning."""

import inspect
from collections.abc import Collection
from pathlib import Path

from sedmeta.checkpoints.reading import find_checkpoint, read_checkpoint
from sedmeta.core.module_config import rebuild
from sedmeta.models.base import Model, reporting_misfits
from sedmeta.models.detection import DetectionModel, TeacherModel
from sedmeta.models.embedding import EmbeddingModel, MetaBaselineModel, SimpleShotModel
from sedmeta.models.maml import MAMLModel

MODEL_OF_METHOD: dict[str, type[Model]] = {
    "sedmeta.methods.DetectionMethod": DetectionModel,
    "sedmeta.methods.EmbeddingMethod": EmbeddingModel,
    "sedmeta.methods.MAML": MAMLModel,
    "sedmeta.methods.MetaBaseline": MetaBaselineModel,
    "sedmeta.methods.MetaMeanTeacher": TeacherModel,
    "sedmeta.methods.ProtoNet": EmbeddingModel,
    "sedmeta.methods.SimpleShot": SimpleShotModel,
}


def load_trained(run: str | Path, allow: Collection[str] = ()) -> Model:
    """On the CPU and in eval mode. A user's own method, which may change anything, loads whole."""
    allow = [allow] if isinstance(allow, str) else allow
    checkpoint = read_checkpoint(find_checkpoint(run))
    with reporting_misfits():
        method = checkpoint["sedmeta"]["model"]
        if (kind := MODEL_OF_METHOD.get(method["class_path"])) is None:
            return Model.restore(checkpoint, allow).eval()
        bases = (base for base in kind.__mro__ if issubclass(base, Model))
        taken = {name for base in bases for name in inspect.signature(base).parameters}
        arguments = {name: value for name, value in method["init_args"].items() if name in taken}
        model = kind(**rebuild(arguments, allow))
        model.shape_as_in(checkpoint)
        # Parts that serve only training, such as SimpleShot's layer for the training classes.
        state = checkpoint["state_dict"]
        for name in [name for name in state if not hasattr(model, name.partition(".")[0])]:
            del state[name]
        model.load_state_dict(state)
    return model.eval()
