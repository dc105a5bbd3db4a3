"""A Celery application, with the node at $NODE_URL as its broker and result store."""

import os

from celery import Celery, chord

app = Celery("celery_tasks", broker=os.environ["NODE_URL"], backend=os.environ["NODE_URL"])


@app.task(name="square", bind=True)
def square(self, number):
    if number % 5 == 0 and not self.request.retries:
        raise self.retry(countdown=0)
    return number * number


@app.task(name="total")
def total(numbers):
    return sum(numbers)


if __name__ == "__main__":
    print(chord(square.s(number) for number in range(20))(total.s()).get(timeout=30))
