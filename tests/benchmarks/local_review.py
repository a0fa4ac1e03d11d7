"""One review by a real small model, served on this machine. It proves the plumbing only.

    python tests/benchmarks/local_review.py [FOLDER]

Needs thoughtline[expert], gguf, huggingface-hub, ml-dtypes and safetensors. It uses the
llama-server on the PATH, or installs llama.cpp from conda-forge with micromamba. FOLDER keeps
that and the converted weights between runs.
"""

import json
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401 - teaches numpy the bfloat16 that the weights are in
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from thoughtline.expert import ModelExpert
from thoughtline.tools import ThinkDeep

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
HOST = "127.0.0.1"
STEPS = [
    {
        "step": "Compare the invoices that were sent twice with the rest.",
        "findings": "Every duplicate was created within a second of midnight.",
        "problem_context": "Some customers get the same invoice twice.",
        "hypothesis": "Two schedulers both run the nightly billing job.",
        "confidence": "low",
    },
    {
        "step": "Read the scheduler logs of both hosts.",
        "findings": "Both hosts log the billing job at 00:00, and it takes no lock.",
        "issues_found": [{"description": "The billing job takes no lock.", "severity": "high"}],
        "confidence": "very_high",
        "temperature": 0,
    },
]


def llama_server(folder):
    if found := shutil.which("llama-server"):
        return found
    program = folder / "llama" / "bin" / "llama-server"
    if not program.exists():
        if not shutil.which("micromamba"):
            sys.exit("Put llama-server (from llama.cpp) or micromamba on the PATH.")
        create = ["micromamba", "create", "-qy", "-p", folder / "llama", "-c", "conda-forge"]
        subprocess.run([*create, "llama.cpp"], check=True)
    return program


def weights(folder):
    """The model as GGUF. conda-forge's llama.cpp comes without its converter."""
    path, partial = folder / "model.gguf", folder / "model.partial"
    if not path.exists():
        config = download_json("config.json")
        writer = gguf.GGUFWriter(partial, "llama")
        add_shape(writer, config)
        add_tokenizer(writer, config)
        add_tensors(writer, config)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        partial.rename(path)
    return path


def download_json(name):
    return json.loads(Path(hf_hub_download(MODEL, name)).read_bytes())


def add_shape(writer, config):
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer, config):
    tokenizer = download_json("tokenizer.json")
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if t in special else kinds.NORMAL for t in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(download_json("tokenizer_config.json")["chat_template"])


def add_tensors(writer, config):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head = config["hidden_size"] // config["num_attention_heads"]
    for name, tensor in load_file(hf_hub_download(MODEL, "model.safetensors")).items():
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp rotates adjacent pairs, where these weights pair a head's two halves.
            halves = tensor.reshape(-1, 2, head // 2, tensor.shape[1])
            tensor = halves.swapaxes(1, 2).reshape(tensor.shape)
        precision = "float16" if tensor.ndim == 2 else "float32"
        writer.add_tensor(names.get_name(name, [".weight"]), tensor.astype(precision))


@contextmanager
def serving(program, model, log):
    with socket.create_server((HOST, 0)) as spare:
        port = spare.getsockname()[1]
    options = f"--host {HOST} --port {port} --ctx-size 4096 --threads 2 --repeat-penalty 1.15"
    with log.open("w") as output:
        command = [program, "--model", model, *options.split()]
        server = subprocess.Popen(command, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 120
        while not is_ready(port):
            if server.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"llama-server did not start:\n{log.read_text()[-2000:]}")
            time.sleep(0.2)
        yield f"http://{HOST}:{port}/v1"
    finally:
        server.kill()
        server.wait()


def is_ready(port):
    with suppress(OSError):
        connection = HTTPConnection(HOST, port, timeout=5)
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False


def investigate(url):
    expert = ModelExpert("openai:smollm2", base_url=url, max_tokens=300)
    tool = ThinkDeep(expert=expert)
    for number, step in enumerate(STEPS, 1):
        counters = {"step_number": number, "total_steps": len(STEPS)}
        call = {**step, **counters, "next_step_required": number < len(STEPS)}
        reply = tool.call(call, conversation="local")
    if "expert_analysis" not in reply.data:
        sys.exit(reply.text)
    if tool.sessions("local")[0].review.text != reply.data["expert_analysis"]:
        sys.exit("The stored review is not the one in the reply.")
    print(reply.data["expert_analysis"])
    print(f"\nstatus: {reply.data['status']}, verdict: {reply.data.get('expert_verdict')}")


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    with serving(llama_server(folder), weights(folder), folder / "server.log") as url:
        investigate(url)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch).resolve())
