"""Agents in torch, each in one of the shapes that people give them."""

import copy
import random
from collections import deque, namedtuple

import numpy as np
import torch
from torch import nn
from torch.distributions import Categorical, Normal

Experience = namedtuple("Experience", "s a r s2 end")


def network(inputs, outputs):
    return nn.Sequential(nn.Linear(inputs, 16), nn.Tanh(), nn.Linear(16, outputs))


class Reinforce:
    """It keeps each log-probability with its graph, and its loop must add the rewards and end the episode."""

    def __init__(self, obs_dim, act_dim, lr=0.02, gamma=0.99):
        self.policy, self.gamma, self.log_probs, self.rewards = network(obs_dim, act_dim), gamma, [], []
        self.optimizer = torch.optim.Adam(self.policy.parameters(), lr=lr)

    def select_action(self, state):
        chances = Categorical(logits=self.policy(torch.from_numpy(state)))
        self.log_probs.append(chances.log_prob(action := chances.sample()))
        return action.item()

    def finish_episode(self):
        returns = [0.0]
        for reward in self.rewards[::-1]:
            returns.append(reward + self.gamma * returns[-1])
        returns = torch.tensor(returns[:0:-1])
        self.loss = -(torch.stack(self.log_probs) * (returns - returns.mean()) / (returns.std() + 1e-6)).sum()
        self.optimizer.zero_grad()
        self.loss.backward()
        self.optimizer.step()
        del self.log_probs[:], self.rewards[:]


class Gaussian(nn.Module):
    """It is itself a module, with continuous actions, and hands its loop the log-probability."""

    def __init__(self, state_dim, action_dim, max_action):
        super().__init__()
        self.mean, self.value, self.scale = network(state_dim, action_dim), network(state_dim, 1), max_action
        self.optimizer = torch.optim.SGD(self.parameters(), 1e-4)

    def act(self, state):
        normal = Normal(self.scale * self.mean(torch.tensor(state)).tanh(), 0.5)
        return (action := normal.sample()).numpy(), normal.log_prob(action)

    def update(self, state, log_prob, reward, next_state):
        error = reward + 0.9 * self.value(torch.tensor(next_state)).detach() - self.value(torch.tensor(state))
        self.optimizer.zero_grad()
        (error**2 - log_prob * error.detach()).sum().backward()
        self.optimizer.step()


class DQN:
    """Its loop must store, replay, and copy the weights to the target network."""

    def __init__(self, state_size, action_size, gamma=0.9):
        self.model, self.memory, self.gamma, self.epsilon = (
            network(state_size, action_size),
            deque(maxlen=200),
            gamma,
            1.0,
        )
        self.target, self.optimizer = copy.deepcopy(self.model), torch.optim.Adam(self.model.parameters())
        self.action_size = action_size

    def act(self, state):
        if random.random() < self.epsilon:
            return random.randrange(self.action_size)
        return self.model.forward(torch.tensor(state)[None] / 2).argmax().item()

    def remember(self, state, action, reward, next_state, terminated):
        self.memory.append(Experience(state, action, reward, next_state, terminated))

    def replay(self, batch_size=24):
        if len(self.memory) < batch_size:
            return
        s, a, r, s2, end = (
            torch.tensor(np.array(each)) for each in zip(*random.sample(self.memory, batch_size), strict=True)
        )
        with torch.no_grad():
            goal = r.float() + self.gamma * ~end * self.target(s2 / 2).max(1).values
        loss = nn.functional.smooth_l1_loss(self.model.forward(s / 2).gather(1, a[:, None])[:, 0], goal)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        self.epsilon *= 0.99

    def update_target_network(self):
        self.target.load_state_dict(self.model.state_dict())
