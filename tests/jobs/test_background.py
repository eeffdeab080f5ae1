import time

from skyspeck.jobs.background import background


def test_slow_work_holds_the_caller_back_and_keeps_its_order():
    done = []

    def work(number):
        time.sleep(0.002)
        done.append(number)

    with background(1) as submit:
        for number in range(20):
            submit(work, number)
            assert number - len(done) < 2
    assert done == list(range(20))
