# Every flag, field, column, device and spelling that 0.3.0 added. This wrote the files beside it.
# shellcheck shell=sh

roofline devices rtx-4060-ti-8gb --format json >device.json
roofline devices gb10 h800-pcie mi300a rtx-3060 rtx-3070-ti rtx-4060 rtx-4060-ti rtx-5060-ti rtx-5060-ti-8gb rtx-5070-ti
roofline calibrate examples/timings.csv -d mi300x --folds 2 -o calibration.json
roofline op gemm m=8192 n=50257 k=768 dtype=fp8 quantize=1 -d h100-sxm --format json >op.json
roofline ops - -d l40s --format csv >ops.csv <<'END'
{"op": "quantize", "name": "cast", "inputs": [], "rows": 9, "cols": 64}
{"op": "relu", "name": "cast", "inputs": [], "rows": 9, "cols": 64}
{"op": "moe", "inputs": "cast#1", "tokens": 9, "hidden": 64, "intermediate": 128, "experts": 8, "top_k": 2, "backward": 1, "input_grad": 1, "weight_grad": 0}
{"op": "all_reduce", "ranks": 8, "message_bytes": 4096, "pcie_host": "usual", "bus_gb_per_s": 20}
END
roofline model gpt2 -d l4 --phase serve --input-tokens 512 --output-tokens 8 --concurrency 4 --memory-share 0.8 \
  --cached-tokens 256 --draft-tokens 2 --acceptance 0.8 --draft-model gpt2 --attention fa2 --format json >model.json
roofline model llama-3-8b -d b200 --gpus 8 --framework megatron --gradient-dtype bf16 --no-overlap --optimizer-dtype bf16
roofline trace examples/graph_replay.json --shapes-from examples/graph_capture.json
roofline trace examples/trace.json --format json >trace.json
roofline counters examples/counters.csv -d h100-sxm --kernel 1 --op gemm m=4096 n=4096 k=4096 --format json >counters.json
