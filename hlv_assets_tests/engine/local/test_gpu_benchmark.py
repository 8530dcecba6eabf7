from benchmarks.gpu.__main__ import main
from hlv_assets.engine.local import paged_attention

TINY = ["--tiny", "--layers", "2", "--shapes"]


def test_the_tiny_version_passes_and_times_every_side(capsys):
    assert main([*TINY, "qwen", "gpt"]) == 0
    printed = capsys.readouterr().out
    for side in ("a plain pass per trace", "`generate`", "continuous batching"):
        assert printed.count(f"| {side} |") == 2, printed
    assert "FAILED" not in printed


def test_it_fails_when_decoding_ignores_the_window(capsys, monkeypatch):
    visible = paged_attention._visible

    def without_window(span, first, count, window):
        return visible(span, first, count, None if span.start > 20 else window)

    monkeypatch.setattr(paged_attention, "_visible", without_window)
    assert main([*TINY, "olmo"]) == 1
    assert "FAILED: readings" in capsys.readouterr().out
