"""Reduces a photograph to a palette. The pixels are clustered as bytes, without a float copy.

Without a file it takes a photograph that comes with scikit-learn.
"""

import argparse

import numpy as np
from PIL import Image, ImageOps

from fastkm import KMeans

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("photo", nargs="?")
parser.add_argument("--colors", type=int, default=64, help="at most 256")
parser.add_argument("--out", default="palette.png")
options = parser.parse_args()
if not 1 <= options.colors <= 256:
    parser.error("a PNG palette holds 1 to 256 colours")

if options.photo:
    photo = ImageOps.exif_transpose(Image.open(options.photo)).convert("RGB")
else:
    from sklearn.datasets import load_sample_image

    photo = Image.fromarray(load_sample_image("china.jpg"))

pixels = np.asarray(photo).reshape(-1, 3)
model = KMeans(options.colors, algorithm="fast", random_state=0).fit(pixels)

reduced = Image.fromarray(model.labels_.astype(np.uint8).reshape(photo.height, photo.width))
reduced.putpalette(model.cluster_centers_.round().clip(0, 255).astype(np.uint8).tobytes())
reduced.save(options.out)

error = np.asarray(reduced.convert("RGB"), np.float32) - np.asarray(photo)
print(f"{len(photo.getcolors(len(pixels)))} colours became {len(reduced.getcolors())}.")
print(f"A channel is off by {np.sqrt(np.mean(error**2)):.1f} levels, as a root mean square.")
print(f"Saved as {options.out}")
