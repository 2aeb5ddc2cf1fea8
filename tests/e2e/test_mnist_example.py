import re
import struct
import subprocess

from harness import BUILD, RELEASE, environment, stepscope

MNIST = BUILD / "examples" / "mnist"


def write_dataset(folder, count, label=1):
    """Plain files, where Debian's are gzipped."""
    for part in ("train", "t10k"):
        images = struct.pack(">4I", 0x803, count, 28, 28) + bytes([9]) * (count * 784)
        (folder / f"{part}-images-idx3-ubyte").write_bytes(images)
        labels = struct.pack(">2I", 0x801, count) + bytes([label]) * count
        (folder / f"{part}-labels-idx1-ubyte").write_bytes(labels)


def train(*arguments, **variables):
    command = [MNIST, *map(str, arguments)]
    return subprocess.run(command, env=environment(variables), capture_output=True, text=True)


def test_two_replicas_learn_the_same_model():
    mnist = RELEASE / "examples" / "mnist"
    output = stepscope("run", "--replicas", 2, "--", mnist, "--epochs", 2).stdout
    results = re.findall(r"epoch 2, step 300: loss ([\d.]+), accuracy ([\d.]+)%", output)
    # The replicas see different batches, so only shared gradients make them agree.
    assert len(results) == 2 and results[0] == results[1]
    assert float(results[0][1]) > 80


def test_any_folder_in_the_format_trains_and_is_saved(tmp_path):
    write_dataset(tmp_path, 201)
    done = train("--data", tmp_path, "--steps", 3, AIP_MODEL_DIR=tmp_path / "out" / "model")
    assert done.returncode == 0, done.stderr
    assert re.search(r"step 3: .* accuracy 100.00%", done.stdout)
    parameters = 784 * 128 + 128 + 128 * 10 + 10
    assert (tmp_path / "out" / "model" / "model.bin").stat().st_size == 4 * parameters


def test_bad_data_is_named(tmp_path):
    assert "install dataset-fashion-mnist" in train("--data", tmp_path).stderr
    write_dataset(tmp_path, 200, label=10)
    assert "a label from 0 to 9" in train("--data", tmp_path).stderr
    (tmp_path / "train-images-idx3-ubyte").write_bytes(struct.pack(">4I", 0x803, 5, 28, 28))
    done = train("--data", tmp_path)
    assert done.returncode == 1 and "train-images-idx3-ubyte is cut short" in done.stderr
