"""Shapes that several families share."""

# A transformer's hidden states, the wider ones inside its feed-forward layer, and its attention scores.
TOKENS = (1, 512, 768)
WIDE = (1, 197, 3072)
SCORES = (1, 12, 256, 256)
# The logits of one token.
VOCABULARY = (1, 151936)
# A convolutional network's feature maps, early and late.
MAPS = (1, 64, 112, 112)
LATE_MAPS = (1, 1280, 7, 7)
# A picture with its channels first, and one with them last.
IMAGE = (1, 3, 512, 512)
PIXELS = (1, 480, 640, 3)
# A mask over a picture or over pairs of tokens.
MASK = (1, 1, 1024, 1024)
VOLUME = (1, 16, 32, 48, 48)
# Points in space, whose last axis is too short for a vector.
POINTS = (200_000, 3)
