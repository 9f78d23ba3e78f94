"""The life of a model's incidents. It has one at a time, however much is wrong.

    opened ──► worsened, reminder, ... ──► closed: recovered, accepted, marked or retired

`review` compares the troubles of the moment with the open incident, and says what has changed.
So it does no harm to call it when nothing has.
"""

import math
from dataclasses import dataclass, replace

from agent.engine.arrays import State
from agent.engine.incidents.budget import weigh
from agent.engine.incidents.case import MOST_LISTED, Case, still_kept
from agent.engine.incidents.troubles import Trouble, cause_of
from agent.engine.incidents.watch import Watch
from agent.events import ENDINGS, Cause, Incident, IncidentEventType, Reason, event_id, format_time
from agent.payloads import Mark
from agent.text import DAY, HOUR, format_duration, listed

CRITICAL = 4.0
ACCEPTED_AFTER = 3 * DAY
# After a page, whatever follows within this share of a window is part of the same news.
SETTLING = 0.25
# For so long, so is a feature whose errors are this correlated with those of one that is out.
RELATED_SECONDS, RELATED = 24 * HOUR, 0.4
# A notification has room for so many features.
MOST_TOLD = 2
GRAVEST_FIRST: tuple[Cause, ...] = ("limit", "concept", "unusual", "sensor")
ALWAYS_CRITICAL = ("limit", "concept")


@dataclass
class ModelCase(Case):
    began: float = 0
    began_seq: int = 0
    paged: float = 0
    paged_seq: int = 0
    pages: int = 1


class Casebook:
    def __init__(self, watch: Watch) -> None:
        self._watch, self._timeline = watch, watch.timeline
        self.cases: list[ModelCase] = []
        # The troubles that were part of the open incident at the last review.
        self._active: list[str] = []
        # Those whose incident was marked as normal, with its id, until they end.
        self._excused: dict[str, str] = {}
        # Those that have been under suspicion, with the time at which that ended.
        self._suspects: dict[str, float] = {}
        # Of the close calls among today's pages.
        self.weight = 0
        self._count = 0
        # While another revision's journal is played, it says nothing and follows what that said.
        self.is_led = False

    @property
    def current(self) -> ModelCase | None:
        return self.cases[-1] if self.cases and self.cases[-1].is_open else None

    def find(self, incident_id: str) -> ModelCase | None:
        return next((c for c in self.cases if c.event.incident_id == incident_id), None)

    def involves(self, feature: str) -> bool:
        members = self.current.members if self.current else {}
        return any(members[key]["name"] == feature for key in self._active)

    def review(self, seq: int, reason: Reason = "recovered") -> list[Incident]:
        """`reason` is that of a closing, unless the incident was accepted or retired."""
        self._watch.end_lingering_episodes()
        troubles, last, case = self._watch.troubles(), list(self._active), self.current
        self._note_suspects(troubles)
        troubles = self._accept_what_has_lasted(troubles)
        self._note_endings({trouble.key for trouble in troubles})
        told = [t for t in troubles if self._watch.matters(t) and t.key not in self._excused]
        if self.is_led:
            event = None
        elif case is None:
            event = self._open(told, seq) if told else None
        elif told:
            event = self._news(case, told, seq)
        else:
            event = self._close(case, seq, self._ending(case, last) or reason)
        self._schedule(troubles, told)
        return [event] if event else []

    def mark(self, case: ModelCase, mark: Mark, seq: int) -> list[Incident]:
        events = []
        case.set_mark(mark, self.cases)
        self._watch.mark(case, mark)
        if mark == "fault":
            own = case.event.incident_id
            self._excused = {key: each for key, each in self._excused.items() if each != own}
        elif case.is_open:
            self._excused |= dict.fromkeys(self._active, case.event.incident_id)
            events = [self._close(case, seq, "marked")]
        self._watch.tolerate(self.cases)
        return events + self.review(seq, "marked")

    def retire(self, seq: int) -> list[Incident]:
        return [self._close(self.current, seq, "retired")] if self.current else []

    def follow(self, event: Incident) -> None:
        """Take an event of another revision as its own."""
        now, case = self._timeline.elapsed, self.find(event.incident_id)
        if case is None:
            self.cases.append(case := ModelCase(event, now, now, began=now, began_seq=event.seq))
        case.event, case.told, case.paged, case.paged_seq = event, now, now, event.seq
        told = filter(self._watch.matters, self._watch.troubles()) if case.is_open else ()
        self._enrol(case, list(told))

    def end_day(self) -> None:
        self.cases = still_kept(self.cases, self._timeline.elapsed)
        self._watch.tolerate(self.cases)

    def state(self) -> State:
        return {
            "cases": [case.state() for case in self.cases],
            "active": self._active,
            "excused": self._excused,
            "suspects": self._suspects,
            "weight": self.weight,
            "count": self._count,
        }

    def restore(self, state: State) -> None:
        self.cases = list(map(ModelCase.from_state, state["cases"]))
        self._active, self._excused = list(state["active"]), dict(state["excused"])
        self._suspects = dict(state["suspects"])
        self.weight, self._count = state["weight"], state["count"]

    def _note_suspects(self, troubles: list[Trouble]) -> None:
        """Time under suspicion does not count: when that ends, the readings may be coming back."""
        earlier, self._suspects = self._suspects, {}
        for trouble in (each for each in troubles if each.cause == "unusual"):
            key, case = trouble.key, self.current
            is_fault = key in self._active and case is not None and case.mark == "fault"
            if is_fault or self._watch.is_suspect(trouble, self.cases):
                self._suspects[key] = math.inf
            elif key in earlier:
                self._suspects[key] = min(earlier[key], self._timeline.elapsed)

    def _acceptance(self, trouble: Trouble) -> float:
        """Return when a trouble becomes the new normal."""
        if trouble.cause != "unusual":
            return math.inf
        case = self.current if trouble.key in self._active else None
        cleared = self._suspects.get(trouble.key, 0)
        return max(trouble.noticed, case.opened if case else 0, cleared) + ACCEPTED_AFTER

    def _accept_what_has_lasted(self, troubles: list[Trouble]) -> list[Trouble]:
        due = [t for t in troubles if self._acceptance(t) <= self._timeline.elapsed]
        for trouble in due:
            self._watch.accept(trouble, self._member(trouble.key))
            self._suspects.pop(trouble.key, None)
        if due:
            self._note_endings({trouble.key for trouble in troubles if trouble not in due})
            self._watch.tolerate(self.cases)
        return [trouble for trouble in troubles if trouble not in due]

    def _member(self, key: str) -> State | None:
        case = self.current if key in self._active else self.find(self._excused.get(key, ""))
        return case.members[key] if case else None

    def _note_endings(self, going_on: set[str]) -> None:
        for key in [key for key in (*self._active, *self._excused) if key not in going_on]:
            if member := self._member(key):
                self._watch.measure(key, member)
            if self._excused.pop(key, None):
                self._watch.tolerate(self.cases)
            else:
                self._active.remove(key)

    def _ending(self, case: ModelCase, last: list[str]) -> Reason | None:
        """`last` are the troubles that kept it open until now."""
        if last and not any(self._watch.knows(key, case.members[key]) for key in last):
            return "retired"
        is_unusual = all(cause_of(key) == "unusual" for key in last) and case.mark != "fault"
        was_accepted = any("accepted" in member for member in case.members.values())
        return "accepted" if is_unusual and was_accepted else None

    def _news(self, case: ModelCase, told: list[Trouble], seq: int) -> Incident | None:
        now = self._timeline.elapsed
        joiners = [t for t in told if t.key not in self._active]
        is_settled = seq >= self._settling(case)
        is_critical = case.event.severity == "critical"
        is_worse = any(
            t.cause in ALWAYS_CRITICAL or (is_settled and self._is_apart(t, case)) for t in joiners
        )
        if not is_critical and (
            self._is_known_fault(told, case) or (is_settled and self._is_grave(told))
        ):
            is_critical = is_worse = True
        self._enrol(case, told)
        if is_worse:
            case.paged, case.paged_seq, case.pages = now, seq, case.pages + 1
            # What has joined is the news, so it comes first.
            told.sort(key=lambda trouble: trouble not in joiners)
            return self._tell(case, "worsened", told, seq, is_critical)
        if now >= self._reminder(case):
            return self._tell(case, "reminder", told, seq, is_critical)
        return None

    def _settling(self, case: ModelCase) -> float:
        """Return from which reading on the incident may page again for being unusual."""
        return case.paged_seq + SETTLING * self._watch.window * case.pages**2

    def _is_apart(self, joiner: Trouble, case: ModelCase) -> bool:
        if joiner.cause == "sensor" or self.involves(joiner.name):
            return False
        if self._timeline.elapsed - case.paged >= RELATED_SECONDS:
            return True
        return all(self._watch.correlation(joiner, key) < RELATED for key in case.members)

    def _is_grave(self, told: list[Trouble]) -> bool:
        return (self._watch.excess(told) or 0) >= CRITICAL

    def _is_known_fault(self, told: list[Trouble], own: Case | None) -> bool:
        others = [case for case in self.cases if case is not own]
        return any(t.cause in ALWAYS_CRITICAL or self._watch.faults_like(t, others) for t in told)

    def _reminder(self, case: ModelCase) -> float:
        has_times = not math.isnan(self._timeline.now)
        return case.told + self._watch.settings.remind_every if has_times else math.inf

    def _schedule(self, troubles: list[Trouble], told: list[Trouble]) -> None:
        times, from_seq = list(map(self._acceptance, troubles)), math.inf
        times += (t for t in map(self._watch.matters_from, troubles) if t > self._timeline.elapsed)
        if (case := self.current) and not self.is_led:
            times.append(self._reminder(case))
            if case.event.severity != "critical":
                from_seq = self._settling(case)
        if expectation := self._watch.expectation:
            expectation.heed([trouble.column for trouble in told if trouble.cause == "unusual"])
        self._watch.scanner.wake(min(times, default=math.inf), CRITICAL, from_seq)

    def _enrol(self, case: ModelCase, told: list[Trouble]) -> None:
        for trouble in told:
            if trouble.key not in self._active:
                case.members[trouble.key] = {"name": trouble.name, "side": trouble.side}
        self._active = [trouble.key for trouble in told]

    def _open(self, told: list[Trouble], seq: int) -> Incident:
        now, source = self._timeline.elapsed, self._watch.source
        began = min(now, *(trouble.began for trouble in told))
        since = format_time(self._timeline.now - (now - began))
        incident_id = event_id(f"{source} incident {self._count} {seq} {since}")
        self._count += 1
        blank = Incident.blank(incident_id, since, source.stream, source.device)
        is_critical = self._is_known_fault(told, None) or self._is_grave(told)
        case = ModelCase(blank, now, now, began=began, began_seq=seq, paged=now, paged_seq=seq)
        self.cases = still_kept([*self.cases, case], now)
        self._enrol(case, told)
        return self._tell(case, "opened", told, seq, is_critical)

    def _tell(
        self,
        case: ModelCase,
        kind: IncidentEventType,
        told: list[Trouble],
        seq: int,
        is_critical: bool,
    ) -> Incident:
        # A feature beyond its limit is told as that, however unusual it is too.
        by_name: dict[str, Trouble] = {}
        for trouble in told:
            if trouble.name not in by_name or trouble.cause == "limit":
                by_name[trouble.name] = trouble
        described = list(map(self._watch.describe, list(by_name.values())[:MOST_LISTED]))
        phrases = "; ".join(phrase for _, phrase in described[:MOST_TOLD])
        if len(by_name) > MOST_TOLD:
            phrases += f"; and {len(by_name) - MOST_TOLD} more"
        causes = {trouble.cause for trouble in told}
        cause = next(each for each in GRAVEST_FIRST if each in causes)
        excess = self._watch.excess(told) if cause == "unusual" else None
        case.event = replace(
            case.event,
            cause=cause,
            severity="critical" if is_critical else "warning",
            excess=None if excess is None else round(max(excess, 0), 2),
            features=tuple(deviation for deviation, _ in described if deviation),
        )
        if self._timeline.elapsed != case.began:
            phrases += f", for {self._age(case, seq)}"
        return self._stamp(case, kind, seq, phrases)

    def _close(self, case: ModelCase, seq: int, reason: Reason) -> Incident:
        for key in self._active:
            self._watch.measure(key, case.members[key])
        self._active = []
        if case.event.cause == "unusual" and case.mark != "fault":
            peak = max((member.get("peak", 0) for member in case.members.values()), default=0)
            self.weight += case.pages * weigh(peak)
        members = list(case.members.values())
        if reason == "accepted":
            members = [member for member in members if "accepted" in member]
            case.event = replace(case.event, cause="unusual")
        names = listed(dict.fromkeys(member["name"] for member in members))
        ending = ENDINGS[reason].format(self._age(case, seq))
        case.event = replace(case.event, reason=reason)
        return self._stamp(case, "closed", seq, f"{names} {ending}".strip())

    def _age(self, case: ModelCase, seq: int) -> str:
        if math.isnan(self._timeline.now):
            return f"{seq - case.began_seq + 1:,} readings"
        return format_duration(self._timeline.elapsed - case.began)

    def _stamp(self, case: ModelCase, kind: IncidentEventType, seq: int, text: str) -> Incident:
        concept, case.told = self._watch.concept, self._timeline.elapsed
        number = concept.id if self._watch.settings.detects else None
        case.event = replace(case.event, concept=number, concept_name=concept.name)
        return case.stamp(kind, seq, self._timeline.now, text)
