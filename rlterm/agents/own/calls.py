"""A call of one of the user's methods, with a role for each parameter that it is given."""

from typing import NamedTuple

from rlterm.agents.own.names import PARAMETERS, is_spelt, role_of

TRANSITION = ("state", "action", "reward", "next_state", "terminated", "truncated", "done", "next_action")
WHOLE_EPISODE = ("states", "actions", "rewards", "log_probs", "trajectory")
SETTING = "setting"


class Call(NamedTuple):
    method: str
    roles: dict[str, str]
    by_position: bool  # whether those are its first parameters, in order
    is_packed: bool = False  # whether it takes them all as one tuple

    def __str__(self) -> str:
        told = ", ".join(name + f"={role}" * (role not in (name, SETTING)) for name, role in self.roles.items())
        return f"{self.method}(({told}))" if self.is_packed else f"{self.method}({told})"


def transition_roles(names: list[str]) -> dict[str, str]:
    """The role of each parameter of a method that learns, or "". Some names can be read only beside the others."""
    if len(names) == 1 and is_spelt(names[0], "(episode|trajectory)(_(data|history))?"):
        return {names[0]: "trajectory"}
    roles = {name: role_of(name, PARAMETERS) for name in names}

    def reread(**new: str) -> None:
        roles.update({name: new[role] for name, role in roles.items() if role in new})

    for now in ("state", "action"):
        following = [name for name, role in roles.items() if role == f"next_{now}"]
        if f"earlier_{now}" in roles.values():  # as in (old_state, action, reward, state)
            reread(**{f"earlier_{now}": now, now: f"next_{now}"})
        elif (
            now not in roles.values()
            and following
            and min(following).endswith("1")
            and (following[1:] or now == "action")
        ):
            roles[min(following)] = now  # as in (s1, a1, r, s2)
    if "truncated" in roles.values() and "terminated" not in roles.values():
        reread(done="terminated")
    if "rewards" in roles.values():
        reread(log_prob="log_probs")
    if "t" in roles and "reward" in roles.values():  # a time, or "terminated"
        roles["t"] = ""
    usual = dict(zip(names[:4], TRANSITION, strict=False))
    if len(usual) == 4 and all(roles[name] in ("", role) for name, role in usual.items()):
        roles |= {name: role for name, role in usual.items() if role not in roles.values()}
    return roles
