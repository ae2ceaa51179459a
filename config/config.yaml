hardware: local  # detect and measure this machine; or a name in hardware/
experiments: [stream, stencil, matmul]
