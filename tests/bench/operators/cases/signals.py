import numpy as np

from bench.operators.declare import case
from bench.operators.values import constant, typical, uniform

case("DFT", "real_512", typical((200, 512, 1)), onesided=1)
case("DFT", "real_400", typical((100, 400, 1)), onesided=1)
case("DFT", "inverse_1024", typical((100, 1024, 2)), inverse=1)
case("DFT", "one_long_row", typical((1, 65536, 2)))
case("STFT", "512_hop_128", typical((1, 32_000, 1)), 128, constant(np.hanning(512)), 512)
case("STFT", "400_hop_160", typical((1, 16_000, 1)), 160, constant(np.hanning(400)), 400)

case("RandomUniformLike", "noise", typical((1, 48_000, 9)))
case("RandomNormalLike", "noise", typical((1, 192, 2000)))
case("Bernoulli", "mask", uniform((512, 768), 0, 1))
