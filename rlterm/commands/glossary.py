"""The words, symbols and curves that the screen uses, each in a sentence."""

TERMS = {
    "state": "Where the agent is: all that it knows of the world at one step. s is before a step, and s′ after it.",
    "action": "One of the agent's choices, written a.",
    "reward": "The number, r, that the world pays for one step.",
    "episode": "The steps from a start to an end, or to the step limit.",
    "return": "An episode's rewards added up, G. Its curve is of training episodes, which include exploring.",
    "policy": "The agent's rule for choosing. π(a|s) is its chance of taking action a in state s.",
    "greedy": "Always taking the action that looks best. A greedy curve scores the policy with no exploring.",
    "value": "The discounted return to expect from here on. V(s) estimates it for a state.",
    "Q": "Q(s,a) estimates the return to expect after taking action a in state s. Q(s,·) is all of a state's.",
    "alpha": "α, the step size: the share of an error that one update corrects.",
    "gamma": "γ, the discount: what a reward is worth for each step that it lies ahead.",
    "delta": "δ, an update's error: its target minus the old estimate.",
    "epsilon": "ε, the chance of exploring: of taking a random action in place of the best.",
    "lambda": "λ, how slowly a trace fades. At 0 only the latest step learns from an error; at 1 all do.",
    "rho": "ρ, the importance ratio: how much likelier the policy being learned was to act so than the one that acted.",
    "target": "What an update moves an estimate toward: rewards, and often the estimate of what follows them.",
    "TD error": "The error δ of a target that leans on the next estimate. Its curve is the mean size of δ.",
    "error": "The mean size of an update's target minus the estimate that it corrects.",
    "traces": "z(s,a): how much of the next error each recently used entry will get.",
    "model": "The chances p of each next state and reward. A planner is given it, and Dyna learns one.",
    "backup": "One update of one state from the model. A sweep makes one for every state.",
    "success": "The share of episodes that reach the goal.",
    "length": "The steps in an episode.",
    "distance": "The root mean square gap between the agent's values and the true ones, over the states it can reach.",
    "value error": "The mean square gap from the true values, with each state weighted by its share of the visits.",
    "V(start)": "The value of the states in which episodes begin.",
    "change": "The most that a sweep changed any value. Planning ends when it is below the setting theta.",
    "best": "The highest expected return that any policy can get within the step limit.",
    "visits": "How many updates a state has had, shown as n=.",
    "weights": "The numbers, w or θ, that a linear function or a network learns in place of a table.",
    "gradient": "∇: how a value or a chance changes with each weight.",
    "replay": "The stored steps from which a network draws samples to learn from.",
    "loss": "How far a network's outputs are from their targets, over a batch of samples.",
    "mean Q": "The mean of a network's action values over its batches. A steady climb past any return is a fault.",
    "saliency": "How much each part of the input sways a network's choice.",
    "advantage": "How much better an action turned out than the state's value foretold.",
    "entropy": "How evenly a policy spreads its chances. At 0 it always does the same.",
    "KL": "How far an update moved the policy's chances.",
    "clipped": "The share of samples whose change of chance PPO cut short.",
    "explained variance": "The share of the returns' spread that the value estimates account for; 1 is perfect.",
    "belief": "The chance of each hidden state, given all that has been seen.",
    "simulation": "One imagined future in a search.",
    "cells": "The distinct places that Go-Explore has kept, so that it can return to them.",
    "steps/s": "How fast training runs.",
    "budget": "How many steps `train` takes if you give no number.",
}

# How a term may appear in an equation.
SYMBOLS = {"Q(": "Q", "V(": "value", "π": "policy", "α": "alpha", "γ": "gamma", "δ": "delta", "λ": "lambda"}
SYMBOLS |= {"ρ": "rho", "z(": "traces", "∇": "gradient", "θ": "weights", "ε": "epsilon", "exploring": "epsilon"}
SYMBOLS |= {"reward": "reward", "G ": "return", "p·": "model", "greedy": "greedy", "advantage": "advantage"}


def terms_in(name: str) -> list[str]:
    """Those that explain the name of a curve or a panel."""
    if name in TERMS:
        return [name]
    return [term for term in TERMS if f" {term.lower()} " in f" {name.lower().replace('(', ' ')} "]
