"""Time the local backend against its baselines, and print Markdown tables."""

import argparse

import torch
import transformers

from benchmarks.engine import arithmetic, calibration, cues, formatting, generation, inside, memory, reading
from benchmarks.engine.harness import Bench, hardware, positive

PEERS = ["transformers", "llama.cpp"]
SECTIONS = {
    "products": arithmetic.products,
    "batches": arithmetic.batches,
    "reading": reading.report,
    "cues": cues.report,
    "formatting": formatting.report,
    "sentences": inside.sentences,
    "rollouts": inside.rollouts,
    "generation": generation.report,
    "calibration": calibration.report,
    "memory": memory.report,
}


def main() -> None:
    cuda = torch.cuda.is_available()
    parser = argparse.ArgumentParser(prog="python -m benchmarks.engine", description=__doc__)
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS, help="besides the plain pass")
    parser.add_argument("--checkpoint", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cuda" if cuda else "cpu")
    parser.add_argument("--dtypes", nargs="+", choices=["float32", "bfloat16"], help="default: float32; on CUDA, both")
    parser.add_argument("--threads", type=positive, default=torch.get_num_threads())
    parser.add_argument("--rounds", type=positive, default=7, help="runs of each side; the median is shown")
    parser.add_argument("--full", action="store_true", help="run the slow sides in every round too")
    parser.add_argument("--words", nargs="+", type=positive, default=[150, 700, 3000], help="lengths of traces to read")
    parser.add_argument("--traces", type=positive, default=32, help="traces to generate")
    parser.add_argument("--longest", type=positive, default=512, help="tokens in the longest generated trace")
    options = parser.parse_args()

    torch.set_num_threads(options.threads)
    transformers.logging.set_verbosity_error()
    for dtype in options.dtypes or (["float32", "bfloat16"] if options.device == "cuda" else ["float32"]):
        bench = Bench.load(options, dtype)
        print(f"## {options.checkpoint} in {dtype}\n")
        print(
            f"{hardware(options.device)}; {options.threads} threads; "
            f"torch {torch.__version__}, transformers {transformers.__version__}."
        )
        for section in options.sections:
            SECTIONS[section](bench)


if __name__ == "__main__":
    main()
