# Every command, flag, kind of op and field of 0.1.0. This wrote the files beside it.
# shellcheck shell=sh

roofline --version
roofline devices --format markdown --plot roofs.svg --device l4
roofline devices examples/capped_h100.json --format json >device.json
roofline devices h100-sxm l40s --price h100-sxm=2.5 --price l40s=0.9 --format json >devices.json
roofline calibrate examples/timings.csv -d mi300x --folds 2 --from-scratch --decimal point --output calibration.json \
  --format json >errors.json
roofline op gemm m=8192 n=50257 k=768 timing=graph cache=warm measured_us=9000 -d mi300x \
  --calibration calibration.json --plot op.html --format json >op.json
roofline ops - -d h100-sxm --gpus-per-node 4 --network roce:200 --format csv >ops.csv <<'END'
{"op": "gemm", "name": "=中, 1", "count": 2, "m": 8, "n": 64, "k": 128, "batch": 2, "weight_dtype": "int4", "out_dtype": "fp32", "bias": 1, "accumulate": 1, "sparse": 1, "dtype": "fp16", "backward": 1, "group_size": 32, "scale_dtype": "fp8", "input_grad": 1, "weight_grad": 0}
{"op": "attention", "heads": 8, "q_len": 4, "head_dim": 64, "batch": 2, "kv_heads": 2, "kv_len": 99, "v_head_dim": 32, "causal": 1, "window": 16, "kv_dtype": "fp4", "fused": 0, "group_size": 16, "scale_dtype": "fp8", "values_in_keys": 1, "mask_bytes": 10}
{"op": "conv", "in_channels": 4, "out_channels": 8, "size": "9x7", "kernel": 3, "batch": 2, "stride": 2, "padding": 1, "dilation": 2, "groups": 2, "transposed": 1, "output_padding": 1, "bias": 1, "dtype": "tf32", "backward": 1, "input_grad": 0, "weight_grad": 1}
{"op": "batchnorm", "channels": 4, "size": "9x7", "batch": 2, "training": 0, "dtype": "fp64"}
{"op": "embedding", "tokens": 9, "hidden": 64, "vocab": 99, "dtype": "int8"}
{"op": "rope", "tokens": 9, "heads": 2, "head_dim": 64, "batch": 3}
{"op": "adamw", "parameters": 999, "grad_dtype": "fp32", "state_dtype": "bf16", "master_weights": 1}
{"op": "custom", "flops": 1e9, "bytes": 1e6, "matmul": 0, "device": "l4", "timing": "eager", "mine": "kept"}
{"op": "add", "rows": 9, "cols": 64, "rhs_elements": 64} {"op": "mul", "rows": 9, "cols": 64, "lhs_elements": 1}
END
for kind in layernorm rmsnorm softmax cross_entropy reduce relu gelu silu tanh sigmoid dropout copy swiglu geglu; do
  roofline op $kind rows=9 cols=64 -d l4
done
for kind in all_reduce all_gather reduce_scatter all_to_all; do
  roofline op $kind ranks=16 message_bytes=4096 -d h100-sxm --network infiniband:400
done
roofline ops examples/llama_layer.csv -d l4 --format table
printf 'op,rows,cols\nrelu,8,8\n' | roofline ops - -d l4 --decimal comma --format json >ops.json
roofline model gpt2 -d l4 --phase decode --batch 2 --seq 512 --dtype fp16 --weight-dtype int4 --kv-dtype int8 --eager \
  --price 0.5 --format json >model.json
roofline model examples/config.json -d h100-sxm --phase train --gpus 8 --tensor-parallel 2 --pipeline-parallel 2 \
  --zero 1 --accumulate 4 --recompute selective --copy-traffic 1 --exposed-communication 0.5 --host-us 10
roofline model gpt2 -d l4 --phase prefill --search --format json >layouts.json
roofline trace examples/trace.json --baseline examples/trace.json --fail-below 1 --format json >trace.json
roofline counters examples/counters.csv -d h100-sxm --format json >counters.json
roofline measure --gpu 1023 -o mine.json || test $? = 3
roofline validate examples/llama_layer.csv --gpu 1023 || test $? = 3
