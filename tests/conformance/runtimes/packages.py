"""The runtimes and tools. Each has a folder of its own, since the two OpenCVs have one name."""

import subprocess
import sys
from pathlib import Path

# The Python that runs this lives in the cache.
CACHE = Path(sys.prefix).parent / "runtimes"
RUNTIMES = {
    "onnxruntime": None,
    "OpenCV 4": "opencv-python-headless==4.14.0.94",
    "OpenCV 5": "opencv-python-headless==5.1.0.95",
    "OpenVINO": "openvino==2026.5.1",
    "tract": "tract==0.23.9",
}
# Ultralytics defines YOLO11, and imports OpenCV.
TOOLS = ["onnxslim==0.1.99", "colorama==0.4.6", "ultralytics==8.4.190", RUNTIMES["OpenCV 4"]]


def folder_of(requirement: str) -> str:
    return str(CACHE / "packages" / requirement)


def install(uv: str) -> None:
    for requirement in filter(None, [*RUNTIMES.values(), *TOOLS]):
        if not Path(folder_of(requirement)).exists():
            print(f"installing {requirement} into {folder_of(requirement)}", file=sys.stderr)
            options = ["--quiet", "--python", sys.executable, "--no-deps", "--target", folder_of(requirement)]
            subprocess.run([uv, "pip", "install", *options, requirement], check=True)
