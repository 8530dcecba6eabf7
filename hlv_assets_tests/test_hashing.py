import hashlib
import json

from hypothesis import given
from hypothesis import strategies as st

from hlv_assets.hashing import fingerprint


@given(st.lists(st.text(st.characters()) | st.integers() | st.none(), max_size=4))
def test_the_short_cut_for_texts_gives_the_digest_of_their_json(values):
    assert fingerprint(*values) == hashlib.sha256(json.dumps(values, separators=(",", ":")).encode()).hexdigest()[:32]
