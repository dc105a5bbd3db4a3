"""Options of the end-to-end tests. They are here so that every pytest worker finds them."""


def pytest_addoption(parser):
    variants = {"action": "append", "choices": ["sockets-1", "sockets-4", "dpdk-1", "dpdk-4"]}
    parser.addoption("--variant", **variants,
                     help="test only this variant of the node; may be repeated")
    parser.addoption("--usual-variant", **variants,
                     help="the same, but a test that names its variants still runs on those")
    parser.addoption("--seed", type=int, help="the seed of the first differential round")
    parser.addoption("--rounds", type=int, help="how many rounds each differential test runs")
