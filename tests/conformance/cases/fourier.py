"""Fourier transforms at lengths and with options that op_db does not reach."""

import torch
from torch import fft
from torch.export import Dim

from conformance.operators.declare import case

aten = torch.ops.aten


def round_trip(x):
    bins = fft.rfft(x)
    return bins, fft.irfft(bins, x.shape[-1]), fft.ifft(x, norm="ortho"), fft.hfft(bins), fft.ihfft(x)


# A product with the basis, a power of two, and a chirp transform.
for length in (1, 2, 30, 64, 1027):
    case(f"length_{length}", round_trip if length > 1 else fft.fft, torch.randn(2, length))
case("long_signal_keeps_its_digits", lambda x: fft.irfft(fft.rfft(x), 16001)[::400] * 100, torch.randn(16001), opset=17)
case("dynamic_length", round_trip, torch.randn(2, 12), "auto", torch.randn(3, 21))
case("dynamic_vector", round_trip, torch.randn(16), "auto", torch.randn(7))
case("float64", round_trip, torch.randn(2, 9, dtype=torch.float64))
case("opset_13", round_trip, torch.randn(2, 8), "auto", torch.randn(3, 5), opset=13)
case("opset_20", round_trip, torch.randn(2, 8), "auto", torch.randn(3, 5), opset=20)
case(
    "cut_and_padded",
    lambda z: [transform(z, n) for transform in (fft.fft, fft.ifft, fft.irfft) for n in (2, 4, 7, 32)],
    torch.randn(2, 6, dtype=torch.complex64),
)
case("dynamic_to_fixed", lambda x: (fft.rfft(x, 8), fft.fft(x, 7)), torch.randn(5), "auto", torch.randn(4))
case("empty_signal", lambda x: (fft.fft(x, 4), fft.fft(x, 3)), torch.randn(2, 0))
case("own_size", lambda z: (fft.irfftn(z, (-1, -1)), fft.fftn(z, (-1, 2))), torch.randn(2, 3, 4, dtype=torch.complex64))
case(
    "frequencies",
    lambda x: (fft.fftfreq(x.shape[0], 0.1), fft.rfftfreq(x.shape[0], dtype=torch.float64), fft.fftfreq(5)),
    torch.randn(6),
)
case("shift", lambda x: (fft.fftshift(x), fft.ifftshift(x, 1)), torch.randn(4, 5), "auto", torch.randn(3, 6))


def windows(x):
    makers = (torch.hann_window, torch.hamming_window, torch.blackman_window, torch.bartlett_window)
    length = x.shape[0]
    return (
        [make(length, periodic) for make in (*makers, torch.kaiser_window) for periodic in (False, True)],
        [make(size) for make in (*makers, torch.kaiser_window) for size in (0, 1, 6)],
        torch.hamming_window(length, True, 0.6, 0.3, dtype=torch.float64),
        torch.kaiser_window(length, False, 5.0),
    )


case("windows", windows, torch.randn(7))


def centred(x, window):
    modes = ("reflect", "constant", "replicate", "circular")
    return [aten.stft.center(x, 12, 5, 7, window, True, mode, True, None, True) for mode in modes]


def aligned(x, window):
    return torch.stft(x, 11, 3, 7, window, center=False, onesided=False, return_complex=False, align_to_window=True)


def resynthesis(x):
    window = torch.hann_window(20)
    bins = torch.stft(x, 20, 5, window=window, return_complex=True)
    return torch.istft(bins * bins.abs(), 20, 5, window=window)


def inverses(bins, window):
    return (
        torch.istft(bins, 8, 2, 6, window, length=9),
        torch.istft(bins, 8, 2, 6, window, length=13, normalized=True),
        torch.istft(bins, 8, 3, center=False, length=30),
        torch.istft(bins, 8, 2, 6, window * (1 + 0.5j) + 0.1, return_complex=True),
    )


time = ({1: Dim.DYNAMIC},)
case("stft_centred", centred, (torch.randn(2, 31), torch.rand(7)))
case("stft_aligned", aligned, (torch.randn(2, 31), torch.rand(7)))
case("stft_complex_window", lambda x, w: torch.stft(x, 8, window=w), (torch.randn(20), torch.randn(8) * (1 + 2j)))
case(
    "stft_wide_window",
    lambda x, w: torch.stft(x, 8, window=w, return_complex=True),
    (torch.randn(20), torch.rand(8).double()),
)
case("resynthesis", resynthesis, torch.randn(2, 60))
case("resynthesis_decomposed", resynthesis, torch.randn(2, 60), decompose=True)
case(
    "spectrogram_dynamic",
    lambda x: torch.stft(x, 400, 160, window=torch.hann_window(400), return_complex=True).abs()[:, ::20],
    torch.randn(1, 800),
    time,
    torch.randn(1, 1131),
)
case("istft_options", inverses, (torch.randn(2, 8, 6, dtype=torch.complex64), torch.rand(6) + 0.5))
case(
    "istft_dynamic",
    lambda z: torch.istft(z, 16, 4, window=torch.hann_window(16)),
    torch.randn(2, 9, 6, dtype=torch.complex64),
    ({2: Dim.AUTO},),
    torch.randn(2, 9, 11, dtype=torch.complex64),
)
