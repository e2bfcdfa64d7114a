"""What the tests share."""

import patchkern as pk

# A level with a suffix, such as avx2_vnni, differs from its ISA only in quantized convolution.
ISAS = [name for name in pk.isas() if "_" not in name]
