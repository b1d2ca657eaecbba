import time

import rljob


class Dawdle(rljob.Callback):
    """Keeps a short job going for long enough that a test can kill its learner."""

    def after_update(self, training):
        time.sleep(0.015)
