"""Average the predictions for both orders of a pair. It goes with `swap`, which trains on both."""

from gaic_lab.arrays import Ints
from gaic_lab.training.run import Run
from gaic_lab.training.trick import Trick


class BothOrders(Trick):
    def start(self, run: Run) -> None:
        run.report["both_orders.views_added"] = 1

    def test_views(self, pairs: Ints) -> list[Ints]:
        return [pairs[:, ::-1]]
