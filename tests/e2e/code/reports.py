import rljob


class Worst(rljob.Callback):
    def after_report(self, training, progress):
        training.log("worst", min(training.recent_returns(10), default=0))
