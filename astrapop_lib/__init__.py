"""Authorship style transfer by preference optimisation: the library behind the astrapop course."""

import os
import warnings

# Set before torch or a Hugging Face library is imported, because they read these once.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "4096")  # compiled CPU kernels, one per shape of product
os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # PyTorch's profiler would log to standard error
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("USE_HUB_KERNELS", "0")  # transformers would download kernels and run them
os.environ.setdefault("HF_HUB_VERBOSITY", "error")
os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
warnings.filterwarnings("ignore", "IProgress not found")  # from tqdm in a notebook; our progress bars need no widgets
