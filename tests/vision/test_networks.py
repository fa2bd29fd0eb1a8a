import os
import platform
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pytest

from pace_core.vision import networks
from pace_core.vision.encoder import EyeEncoder
from pace_core.vision.networks import MODEL_DIRECTORY, Network, extract_subgraphs

CROPS = np.random.default_rng(0).uniform(0, 255, (2, 48, 64)).astype(np.float32)
ENCODER_MODEL = (MODEL_DIRECTORY / "eye_encoder.tflite").read_bytes()
requires_close_range = pytest.mark.skipif(
    sys.platform != "linux" or [*map(int, re.findall(r"\d+", platform.release())[:2])] < [5, 9],
    reason="close_range needs Linux 5.9",
)


def run_network(model, values):
    network = Network(model)
    network.get_input()[...] = values
    return network.run_inference()


def test_chained_subgraphs_equal_the_whole_model():
    graph = networks.Model.GetRootAs(ENCODER_MODEL).Subgraphs(0)
    middle = graph.Operators(graph.OperatorsLength() - 1).Inputs(0)
    first, second = extract_subgraphs(
        ENCODER_MODEL, [(graph.Inputs(0), [middle]), (middle, [graph.Outputs(0)])]
    )
    (output,) = run_network(second, *run_network(first, CROPS[..., None]))
    assert output == pytest.approx(EyeEncoder()(CROPS), abs=1e-4)


def test_encoder_treats_each_crop_separately_on_any_thread():
    encode = EyeEncoder()
    output = encode(CROPS)
    with ThreadPoolExecutor(1) as executor:
        swapped = executor.submit(encode, CROPS[::-1]).result()
        assert executor.submit(lambda: encode._network).result() is not encode._network
    assert output.shape == (2, 78) and not np.allclose(*output)
    assert swapped[::-1] == pytest.approx(output, abs=1e-4)


def test_interpreter_uses_one_thread(monkeypatch):
    monkeypatch.setattr(networks, "Interpreter", constructor := Mock(wraps=networks.Interpreter))
    Network(ENCODER_MODEL)
    assert constructor.call_args.kwargs["num_threads"] == 1


@requires_close_range
def test_only_the_allocating_thread_is_silenced(monkeypatch, capfd):
    with ThreadPoolExecutor(1) as other_thread:
        other_thread.submit(os.write, 2, b"before ").result()

        class NoisyInterpreter(networks.Interpreter):
            def allocate_tensors(self):
                os.write(2, b"log line ")
                other_thread.submit(os.write, 2, b"during ").result()
                super().allocate_tensors()

        monkeypatch.setattr(networks, "Interpreter", NoisyInterpreter)
        Network(ENCODER_MODEL)
    os.write(2, b"after")
    assert capfd.readouterr().err == "before during after"


@pytest.mark.slow
@requires_close_range
def test_litert_prints_nothing_in_a_new_process():
    code = "from pace_core.vision.encoder import EyeEncoder; EyeEncoder()"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
