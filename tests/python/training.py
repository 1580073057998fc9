"""A tiny training run. `training.py OUT LAST_STEP CHECKPOINT` resumes one."""

import random
import sys

import numpy as np
import torch

import ndwire


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = torch.nn.Embedding(50, 16)
        self.mix = torch.nn.Sequential(
            torch.nn.Linear(16, 16), torch.nn.BatchNorm1d(16), torch.nn.Dropout(0.2)
        )
        self.head = torch.nn.Linear(16, 50, bias=False)
        self.head.weight = self.embed.weight

    def forward(self, tokens):
        return self.head(self.mix(self.embed(tokens)))


class Run:
    """Every step draws from each of the generators."""

    def __init__(self, seed):
        torch.manual_seed(seed)
        np.random.seed(seed)
        random.seed(seed)
        self.generator = np.random.Generator(np.random.Philox(seed))
        self.model = Model()
        self.optimizer = torch.optim.AdamW(self.model.parameters(), lr=0.01)
        schedules = torch.optim.lr_scheduler
        self.scheduler = schedules.ChainedScheduler(
            [
                schedules.MultiStepLR(self.optimizer, [3, 8, 8]),
                schedules.LinearLR(self.optimizer, total_iters=10),
            ]
        )
        self.losses = []

    def train(self, last_step):
        while len(self.losses) < last_step:
            tokens = torch.from_numpy(self.generator.integers(0, 50, 32))
            targets = (tokens + random.randrange(3) + np.random.randint(3)) % 50
            loss = torch.nn.functional.cross_entropy(self.model(tokens), targets)
            self.optimizer.zero_grad()
            (loss * (1 + random.gauss(0, 0.1) + np.random.normal(0, 0.1))).backward()
            self.optimizer.step()
            self.scheduler.step()
            self.losses.append(loss.item())

    def state(self):
        return {
            "model": self.model.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "scheduler": self.scheduler.state_dict(),
            "rng": {
                "torch": torch.get_rng_state(),
                "numpy": np.random.get_state(),
                "generator": self.generator.bit_generator.state,
                "random": random.getstate(),
            },
            "losses": self.losses,
        }

    def resume(self, state):
        self.model.load_state_dict(state["model"])
        self.optimizer.load_state_dict(state["optimizer"])
        self.scheduler.load_state_dict(state["scheduler"])
        torch.set_rng_state(state["rng"]["torch"])
        np.random.set_state(state["rng"]["numpy"])
        self.generator.bit_generator.state = state["rng"]["generator"]
        random.setstate(state["rng"]["random"])
        self.losses = state["losses"]


if __name__ == "__main__":
    # Another seed, so that all that is equal came from the checkpoint.
    run = Run(seed=2)
    run.resume(ndwire.load(sys.argv[3], framework="torch"))
    run.train(int(sys.argv[2]))
    torch.save(run.state(), sys.argv[1])
