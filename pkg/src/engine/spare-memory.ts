// A session keeps the buffers of its last run for the next one. This keeps idle sessions from crowding out the others.

import { Turns } from '../turns.ts';

/** What the idle sessions of one engine may keep together. */
const MAX_IDLE_BYTES = 2 ** 28;
/** Less is not worth keeping track of. */
const LEAST_BYTES = 2 ** 18;

interface Kept {
  /** The run that left it. A session that has run again since then must not be trimmed. */
  run: number;
  bytes: number;
}

/** It lives on the caller's thread, which has to let go of a session's inboxes before they are freed. */
export class SpareMemory {
  readonly #trim: (session: number, run: number) => void;
  /** By session, with the longest idle first. */
  readonly #idle = new Map<number, Kept>();
  readonly #large = new Set<number>();
  readonly #largeRuns = new Turns();
  #total = 0;

  constructor(trim: (session: number, run: number) => void) {
    this.#trim = trim;
  }

  /** Runs that needed much memory the last time take turns, since together they might not fit. */
  turnsOf(session: number): Turns | undefined {
    return this.#large.has(session) ? this.#largeRuns : undefined;
  }

  /** Call it before any job starts. A run names its session, which keeps its buffers. */
  makeRoom(session?: number): void {
    if (session !== undefined) this.#remove(session);
    if (this.#total <= MAX_IDLE_BYTES) return;
    for (const [other, { run }] of this.#idle) {
      if (this.#total <= MAX_IDLE_BYTES) break;
      this.#remove(other);
      this.#trim(other, run);
    }
  }

  note(session: number, run: number, bytes: number): void {
    if (bytes > MAX_IDLE_BYTES) this.#large.add(session);
    else this.#large.delete(session);
    if (bytes < LEAST_BYTES) return;
    this.#remove(session);
    this.#idle.set(session, { run, bytes });
    this.#total += bytes;
  }

  forget(session: number): void {
    this.#remove(session);
    this.#large.delete(session);
  }

  #remove(session: number): void {
    this.#total -= this.#idle.get(session)?.bytes ?? 0;
    this.#idle.delete(session);
  }
}
