"""The lines of Python that turn what is not read into a file that is. Messages fill in `file` and `inputs`."""

from __future__ import annotations

import re
from pathlib import Path

from tanhbound.errors import InputError

TORCH_EXPORT = (
    "torch.onnx.export(model.eval(), (torch.rand(2, {inputs}, dtype=next(model.parameters()).dtype),), 'model.onnx')"
)
# Statistics that stay tensors would be exported as inputs, and a model must have been called before it is exported.
KERAS_EXPORT = (
    "[vars(each).update(mean=np.array(each.mean), variance=np.array(each.variance)) for each in model.layers "
    "if isinstance(each, keras.layers.Normalization)]; "
    "model([np.zeros((1, *each.shape[1:])) for each in model.inputs]); model.export('model.onnx', format='onnx')"
)
_KERAS = "it is a Keras model; export it with model = keras.saving.load_model({file!r}, compile=False); " + KERAS_EXPORT
_PICKLE = (
    "it is a pickle, and opening one runs its code. If you trust it, load it and export the model: for scikit-learn, "
    "onnx.save(skl2onnx.to_onnx(joblib.load({file!r}), X[:1]), 'model.onnx'); for PyTorch, "
    "torch.onnx.export(model.eval(), (X[:2],), 'model.onnx'), where X holds rows of inputs"
)
_TENSORFLOW = (
    "it is a TensorFlow checkpoint. For TensorFlow 1, save its arrays with saved = tf.train.load_checkpoint({stem!r}); "
    "np.savez('weights.npz', **{{name: saved.get_tensor(name) for name in saved.get_variable_to_shape_map()}}). "
    "For Keras, build the model, then run "
    "tf.train.Checkpoint(model=model).restore({stem!r}).expect_partial().assert_existing_objects_matched(); "
    + KERAS_EXPORT
)
# By how the file's name ends.
_ADVICE = {
    r"\.weights\.h5": "it holds Keras weights; build the model, then run model.load_weights({file!r}); " + KERAS_EXPORT,
    r"\.(h5|hdf5|keras)": _KERAS,
    r"\.(pkl|pickle|joblib)": _PICKLE,
    r"\.(index|meta|data-[0-9]+-of-[0-9]+)": _TENSORFLOW,
    r"\.msgpack": "it is a Flax checkpoint; save its arrays with np.savez('weights.npz', **flax.traverse_util."
    "flatten_dict(flax.serialization.msgpack_restore(open({file!r}, 'rb').read()), sep='/'))",
}


def refuse_other_formats(file: Path) -> None:
    """With the line that exports the file. TensorFlow names a checkpoint by what its files' names start with."""
    name = f"{file}.index" if not file.exists() and Path(f"{file}.index").exists() else str(file)
    for ending, advice in _ADVICE.items():
        if found := re.search(f"{ending}$", name, re.IGNORECASE):
            raise InputError(advice.format(file=name, stem=name[: found.start()]))
