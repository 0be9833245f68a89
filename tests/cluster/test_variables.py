"""The sandbox and a cluster agree on which variables steer torch."""

import os
from pathlib import Path
from types import SimpleNamespace

from repro.running.job import Job
from repro.running.variables import tuning_in, variables_for

SETTINGS = {
    "OMP_NUM_THREADS": "3",
    "ATEN_CPU_CAPABILITY": "avx2",
    "CUBLAS_WORKSPACE_CONFIG": ":4096:8",
    "CUDA_LAUNCH_BLOCKING": "1",
    "CUDA_MODULE_LOADING": "EAGER",
    "CUDNN_LOGLEVEL_DBG": "3",
    "NVIDIA_TF32_OVERRIDE": "0",
    "PYTHONHASHSEED": "7",
    "PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True",
    "TORCH_LOGS": "+dynamo",
}
OF_THIS_MACHINE = {
    "CUDA_VISIBLE_DEVICES": "3",
    "TORCH_HOME": "/data/torch",
    "TORCHELASTIC_RUN_ID": "17",
    "LC_ALL": "C",
}
SECRETS = {
    "HF_TOKEN": "hunter2",
    "TORCH_HUB_TOKEN": "hunter2",
    "TORCH_api_key": "hunter2",
    "PYTORCH_INDEX_URL": "hunter2@example.org",
    "PYTORCH_MIRROR": "https://user:hunter2@example.org",
    "LC_PASSWORD": "hunter2",
}


def test_the_sandbox_and_a_cluster_pass_the_same_settings_and_no_secret(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "environ", SETTINGS | OF_THIS_MACHINE | SECRETS)
    environment = SimpleNamespace(variables={}, interpreter=Path("bin/python"), managed=True)
    sandboxed = variables_for(environment, Job("script", "", sandbox=True), tmp_path)

    assert tuning_in(os.environ) == SETTINGS
    assert sandboxed.items() >= (SETTINGS | OF_THIS_MACHINE).items()
    assert "hunter2" not in str(sandboxed)
