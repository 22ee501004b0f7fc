from midwire.fuzzing.coverage import Reach, count_edges, edges_of
from midwire.fuzzing.coverage.reach import trace_of


def trace(*counts):
    return trace_of(bytes(counts))


def test_a_count_is_news_only_in_another_bucket():
    reach, news = Reach(), []
    for count in range(256):
        if reach.news(trace(0, count)):
            news.append(count)
        reach.add(trace(0, count))
    assert news == [1, 2, 3, 4, 8, 16, 32, 128]


def test_edges_are_listed_and_counted():
    assert edges_of(trace(0, 200, 0, 1, 0)) == [1, 3]
    assert (count_edges(trace(0, 200, 0, 1, 0)), count_edges(0)) == (2, 0)


def test_another_count_of_a_recorded_edge_is_not_beyond_the_recording():
    reach = Reach()
    reach.add_recording(trace(1, 1))
    case = trace(9, 1, 1)
    assert (edges_of(reach.news(case)), edges_of(reach.new_edges(case))) == ([0, 2], [2])
    reach.add(case)
    assert (reach.edges, reach.beyond_recording) == (3, 1)


def test_an_edge_that_differs_between_runs_of_one_case_is_never_news():
    reach = Reach()
    reach.compare_runs(trace(1, 1, 0), trace(1, 2, 1))
    assert edges_of(reach.news(trace(1, 99, 99, 1))) == [0, 3]
    assert edges_of(reach.steady(trace(1, 99, 99, 1))) == [0, 3]
