"""A short soak. The long one is benchmarks.endurance.soak."""

import gc
import sys

from benchmarks.endurance import soak


def live_blocks():
    # CPython's cache of attribute names holds up to 4,096 strings.
    sys._clear_type_cache()
    gc.collect()
    return sys.getallocatedblocks()


def test_endless_new_concepts_and_classes_leave_no_objects_behind(tmp_path, monkeypatch):
    # Short concepts reach small limits soon.
    small = soak.CONFIG.replace("window = 500", "window = 32\npool = 3\nmax_classes = 8")
    monkeypatch.setattr(soak, "CONFIG", small)
    monkeypatch.setattr(soak, "CONCEPT_READINGS", 300)
    (early, early_blocks), (late, late_blocks) = [
        (sample.concepts, live_blocks())
        for sample in soak.soak_pipeline(24_000, tmp_path)
        if sample.readings in (6000, 24_000)
    ]
    assert late - early > 50
    assert late_blocks - early_blocks < late - early
