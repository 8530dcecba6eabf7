from hlv_assets.studies.cross_cot.controls import donors


def test_a_donor_is_another_trace_of_similar_length_and_more_items_change_no_pair():
    lengths = [10, 500, 12, 480, 11, 505]
    assert donors(lengths) == [1, 0, 0, 1, 0, 1]
    assert donors(lengths[:4]) == donors(lengths)[:4]
    assert donors([96] * 5) == [1, 0, 1, 2, 3]
