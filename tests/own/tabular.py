"""Tabular agents, each in one of the shapes that people give them."""

import random
from collections import defaultdict

import numpy as np

EPSILON, steps_done = 1.0, 0


def best(row):
    return int(np.random.choice(np.flatnonzero(row == np.max(row))))


class Tutorial:
    """It takes the env and settings with no defaults, and its loop must lower ε."""

    def __init__(self, env, learning_rate: float, initial_epsilon: float, discount_factor: float = 0.95):
        self.env, self.lr, self.discount_factor, self.epsilon = env, learning_rate, discount_factor, initial_epsilon
        self.q_values = defaultdict(lambda: np.zeros(env.action_space.n))
        self.errors = []

    def get_action(self, obs):
        return self.env.action_space.sample() if np.random.random() < self.epsilon else best(self.q_values[obs])

    def update(self, obs, action, reward, terminated, next_obs):
        future = (not terminated) * np.max(self.q_values[next_obs])
        self.errors.append(reward + self.discount_factor * future - self.q_values[obs][action])
        self.q_values[obs][action] += self.lr * self.errors[-1]

    def decay_epsilon(self):
        self.epsilon = max(0.2, self.epsilon - 0.005)


class Pairs:
    """Its ε is the chance of being greedy, its actions are a list, and it names its parameters in camel case."""

    def __init__(self, actions, e_greedy=0.6):
        self.actions, self.epsilon, self.QTable = actions, e_greedy, {}

    def value(self, s, a):
        return self.QTable.get((s, a), 0.0)

    def chooseAction(self, s):
        greedy = random.random() < self.epsilon
        return best([self.value(s, a) for a in self.actions]) if greedy else random.choice(self.actions)

    def updateQ(self, prevState, state, reward, action, *, isTerminal):
        follows = 0 if isTerminal else max(self.value(state, a) for a in self.actions)
        self.QTable[prevState, action] = 0.7 * self.value(prevState, action) + 0.3 * (reward + 0.9 * follows)


class Transposed:
    """Its "spaces" are sizes, and its ε and its count of steps are variables of the module."""

    def __init__(self, state_space, action_space):
        self.table = np.zeros((action_space, state_space))

    def select_action(self, s):
        global EPSILON, steps_done
        steps_done += 1
        EPSILON = max(0.3, 1 - steps_done / 2000)
        return random.randrange(len(self.table)) if random.random() < EPSILON else best(self.table[:, s])

    def observe(self, s1, a1, r, s2, terminal):
        self.table[a1, s1] += 0.5 * (r + 0.9 * (not terminal) * self.table[:, s2].max() - self.table[a1, s1])


class Costs:
    """Its table holds costs, so the least is the best."""

    def __init__(self, n_states, n_actions):
        self.q = np.zeros((n_states, n_actions))

    def act(self, s):
        return np.random.randint(4) if np.random.rand() < 0.8 else self.q[s].argmin()

    def learn(self, s, a, r, s_, terminated):
        self.q[s, a] = -r + 0.9 * (not terminated) * self.q[s_].min()


class MonteCarlo:
    def __init__(self, nS, nA):
        self.Q, self.N = np.zeros((nS, nA)), np.zeros((nS, nA))

    def policy(self, s):
        return random.randrange(4) if random.random() < 0.3 else best(self.Q[s])

    def update(self, states, actions, rewards):
        total = 0
        for s, a, r in zip(states[::-1], actions[::-1], rewards[::-1], strict=True):
            total = r + 0.9 * total
            self.N[s, a] += 1
            self.Q[s, a] += (total - self.Q[s, a]) / self.N[s, a]


class Preferences:
    """It has no values, and draws its actions from a softmax."""

    def __init__(self, n_states, n_actions, rng):
        self.theta, self.V, self.rng = np.zeros((n_states, n_actions)), np.zeros(n_states), rng

    def chances(self, s):
        return np.exp(self.theta[s]) / np.exp(self.theta[s]).sum()

    def act(self, s):
        return self.rng.choice(4, p=self.chances(s))

    def learn(self, s, a, r, s2, done):
        error = r + 0.95 * (not done) * self.V[s2] - self.V[s]
        self.V[s] += 0.3 * error
        self.theta[s] += error * (np.eye(4)[a] - self.chances(s))


class Base:
    def __init__(self, n_states, n_actions, alpha=0.2, gamma=0.9, epsilon=0.2):
        self.Q, self.alpha, self.gamma, self.epsilon = np.zeros((n_states, n_actions)), alpha, gamma, epsilon

    def act(self, s):
        return random.randrange(self.Q.shape[1]) if random.random() < self.epsilon else best(self.Q[s])


class Sarsa(Base):
    def learn(self, state, action, reward, next_state, next_action, terminated):
        self.given = next_action
        follows = 0 if terminated else self.Q[next_state, next_action]
        self.Q[state, action] += self.alpha * (reward + self.gamma * follows - self.Q[state, action])


class ExpectedSarsa(Base):
    def learn(self, s, a, r, s2, terminated):
        follows = 0 if terminated else (1 - self.epsilon) * self.Q[s2].max() + self.epsilon * self.Q[s2].mean()
        self.Q[s, a] += self.alpha * (r + self.gamma * follows - self.Q[s, a])


class NStep(Base):
    def __init__(self, n=3, **rest):
        super().__init__(**rest)
        self.n, self.window = n, []

    def learn(self, s, a, r, s2, a2, terminated, truncated):
        self.window.append((s, a, r))
        while len(self.window) == self.n or (self.window and (terminated or truncated)):
            G = sum(self.gamma**k * step[2] for k, step in enumerate(self.window))
            G += 0 if terminated else self.gamma ** len(self.window) * self.Q[s2, a2]
            first = self.window.pop(0)[:2]
            self.Q[first] += self.alpha * (G - self.Q[first])


class Double:
    def __init__(self, n_actions, lr=0.2, discount=0.9):
        self.lr, self.discount = lr, discount
        self.qa, self.qb = (defaultdict(lambda: np.zeros(n_actions)) for _ in range(2))

    def act(self, s):
        return random.randrange(4) if random.random() < 0.3 else best(self.qa[s] + self.qb[s])

    def learn(self, s, a, r, s2, terminated):
        one, other = (self.qa, self.qb) if random.random() < 0.5 else (self.qb, self.qa)
        follows = 0 if terminated else other[s2][one[s2].argmax()]
        one[s][a] += self.lr * (r + self.discount * follows - one[s][a])


class Dyna(Base):
    def __init__(self, planning=5, **rest):
        super().__init__(**rest)
        self.planning, self.model, self.seen = planning, {}, set()

    def update(self, s, a, r, s2, terminated):
        self.Q[s, a] += self.alpha * (r + self.gamma * (not terminated) * self.Q[s2].max() - self.Q[s, a])

    def learn(self, s, a, r, s2, terminated):
        self.update(s, a, r, s2, terminated)
        self.model[s, a] = r, s2, terminated
        self.seen.add((s, a))
        for _ in range(self.planning):
            pair = random.choice(list(self.seen))
            self.update(*pair, *self.model[pair])
