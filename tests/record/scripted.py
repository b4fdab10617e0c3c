"""Records conformance/scripted_cases.py, for `npm test` to replay."""

import zlib

from conformance.operators import corpus, frames
from conformance.scripted_cases import recorded_cases


def main() -> None:
    content = b"".join(map(frames.encode, recorded_cases()))
    (corpus.TESTS / "fixtures/scripted.zlib").write_bytes(zlib.compress(content, 9))


if __name__ == "__main__":
    main()
