"""pk.load on files that the safetensors package writes."""

import json
import re
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from safetensors.numpy import save_file

import pykernels as pk

INDEX = "model.safetensors.index.json"


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_matrices_and_arrays_are_exact(tmp_path, dtype):
    shapes = {"matrix": (37, 51), "vector": (5,), "scalar": (), "stack": (3, 4, 6), "empty": (0, 7), "名前 \n": (1, 2)}
    tensors = {name: normal(*shape, dtype=dtype) for name, shape in shapes.items()}
    save_file(tensors, tmp_path / "m.safetensors", metadata={"format": "pt", "note": "é\t"})
    with pk.load(tmp_path / "m.safetensors") as model:
        assert set(model) == {"matrix", "empty", "名前 \n"}
        assert model.metadata == {"format": "pt", "note": "é\t"}
        for name, values in tensors.items():
            assert (model.tensors[name].shape, model.tensors[name].nbytes) == (values.shape, values.nbytes)
            assert_array_equal(model.array(name), values.astype(np.float32), strict=True)
        for name in model:
            assert_array_equal(model[name].to_numpy(), tensors[name].astype(np.float32))
        assert_array_equal(model.expert("stack", 2).to_numpy(), tensors["stack"][2].astype(np.float32))
        assert_array_equal(model["matrix"].rows([36, 0]), tensors["matrix"][[36, 0]].astype(np.float32))


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f8"])
def test_other_types_are_arrays_and_not_weights(tmp_path, dtype):
    values = np.array([[0, 1, -1], [100, -(2**40), 2**62 + 2**38 + 1]]).astype(dtype)
    save_file({"other": values, "w": normal(2, 3)}, tmp_path / "m.safetensors")
    with pk.load(tmp_path) as model:
        assert list(model) == ["w"]
        assert_array_equal(model.array("other"), values, strict=True)
        with pytest.raises(ValueError, match=r"'other'.*unsupported"):
            model["other"]


@pytest.fixture
def sharded(tmp_path):
    tensors = {"a": normal(3, 4), "b": normal(5, 2), "c": normal(2, 6)}
    shard_of = {name: f"model-0000{i + 1}-of-00003.safetensors" for i, name in enumerate(tensors)}
    for name, shard in shard_of.items():
        save_file({name: tensors[name]}, tmp_path / shard)
    write_index(tmp_path, shard_of)
    return tensors, shard_of


def write_index(folder, shard_of, encoding="utf-8"):
    index = {"metadata": {"total_size": 136}, "weight_map": shard_of}
    (folder / INDEX).write_text(json.dumps(index, indent=2), encoding=encoding)


def assert_holds(path, tensors):
    with pk.load(path) as model:
        assert list(model) == list(tensors)
        for name, values in tensors.items():
            assert_array_equal(model[name].to_numpy(), values)


def test_shards_open_by_folder_or_index_and_alone(tmp_path, sharded):
    tensors, shard_of = sharded
    save_file({"other": normal(1, 1)}, tmp_path / "consolidated.safetensors")
    assert_holds(tmp_path, tensors)
    assert_holds(tmp_path / INDEX, tensors)
    assert_holds(tmp_path / shard_of["b"], {"b": tensors["b"]})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_index_saved_on_windows(tmp_path, sharded, encoding):
    tensors, shard_of = sharded
    write_index(tmp_path, shard_of, encoding)
    assert_holds(tmp_path, tensors)


def test_shards_without_an_index(tmp_path, sharded):
    (tmp_path / INDEX).unlink()
    (tmp_path / "._model-00001-of-00003.safetensors").write_bytes(b"\0\5\x16\7")
    assert_holds(tmp_path, sharded[0])


def test_the_links_of_a_hugging_face_cache(tmp_path, sharded):
    files = list(tmp_path.iterdir())
    snapshot = tmp_path / "snapshots" / "main"
    snapshot.mkdir(parents=True)
    (tmp_path / "blobs").mkdir()
    for i, file in enumerate(files):
        file.rename(tmp_path / "blobs" / str(i))
        (snapshot / file.name).symlink_to(f"../../blobs/{i}")
    assert_holds(snapshot, sharded[0])
    assert_holds(snapshot / INDEX, sharded[0])


def test_the_index_decides_between_two_copies(tmp_path, sharded):
    tensors, shard_of = sharded
    save_file({"a": tensors["a"], "b": tensors["b"] + 1}, tmp_path / shard_of["a"])
    assert_holds(tmp_path, tensors)


@pytest.mark.parametrize("keep_index", [True, False])
def test_a_missing_shard_is_named(tmp_path, sharded, keep_index):
    (tmp_path / sharded[1]["b"]).unlink()
    if not keep_index:
        (tmp_path / INDEX).unlink()
    with pytest.raises(ValueError, match=r"model-00002-of-00003\.safetensors is missing"):
        pk.load(tmp_path)


@pytest.mark.parametrize(
    ("shard", "cause"),
    [
        ("../outside.safetensors", "not inside the folder"),
        ("/outside.safetensors", "not inside the folder"),
        ("a\0b", "not a file name"),
        ("model-00001-of-00003.safetensors", "tensor 'c' .* does not hold it"),
        (3, "must be a string"),
    ],
)
def test_a_bad_index_is_refused(tmp_path, sharded, shard, cause):
    write_index(tmp_path, sharded[1] | {"c": shard})
    with pytest.raises(ValueError, match=f"{INDEX}: .*{cause}"):
        pk.load(tmp_path)


def test_a_folder_must_hold_one_model(tmp_path):
    with pytest.raises(ValueError, match=r"holds no \.safetensors or \.gguf file"):
        pk.load(tmp_path)
    for name in ("one", "two"):
        save_file({"w": normal(2, 2)}, tmp_path / f"{name}.safetensors")
    with pytest.raises(ValueError, match=r"2 models.*one\.safetensors, two\.safetensors"):
        pk.load(tmp_path)


def test_a_truncated_download_is_named(tmp_path):
    path = tmp_path / "m.safetensors"
    save_file({"w": normal(8, 8)}, path)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(ValueError, match=r"m\.safetensors: the file is truncated.*'w'"):
        pk.load(path)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_packed_tensor_does_not_stay_resident_in_the_mapping(tmp_path):
    path = tmp_path / "resident.safetensors"
    save_file({"w": np.ones((4096, 4096), np.float16)}, path)
    with pk.load(path) as model:
        weight = model["w"]
        mapping = re.search(
            rf"{re.escape(str(path))}\n.*?^Rss: +(\d+) kB", Path("/proc/self/smaps").read_text(), re.S | re.M
        )
        assert int(mapping[1]) * 1024 < weight.nbytes / 4
