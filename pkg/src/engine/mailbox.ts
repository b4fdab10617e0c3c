// A worker inside a kernel hears no message, so a run that may have to wait is also left in shared memory.
// src/kernels/interlude.rs is where the worker looks up from its work.

import type { Feeds, Task } from './protocol.ts';

export type RunTask = Extract<Task, { kind: 'run' }>;

const SLOTS = 8;
/** Larger feeds are in the session's inboxes from its second run on. */
const SLOT_BYTES = 2 ** 20;
/** A slot's state is this, or else the id of the run that waits in it. */
const FREE = 0;

type Letter = Omit<RunTask, 'feeds'> & { feeds: [string, Omit<Feeds[0][1], 'bytes'> & { bytes: number }][] };

/** A slot holds the task as JSON, with lengths in place of the feeds' bytes, and then those bytes. */
export class Mailbox {
  readonly buffer: SharedArrayBuffer;
  readonly #states: Int32Array;
  readonly #textLengths: Int32Array;

  constructor(buffer = new SharedArrayBuffer(SLOTS * (8 + SLOT_BYTES))) {
    this.buffer = buffer;
    this.#states = new Int32Array(buffer, 0, SLOTS);
    this.#textLengths = new Int32Array(buffer, 4 * SLOTS, SLOTS);
  }

  /** On the caller's thread. Gives the slot, unless there is no room. */
  leave(id: number, task: RunTask): number | undefined {
    const slot = this.#states.findIndex((_, index) => Atomics.load(this.#states, index) === FREE);
    const feeds = task.feeds.map(([name, tensor]) => [name, { ...tensor, bytes: tensor.bytes.length }]);
    const text = new TextEncoder().encode(JSON.stringify({ ...task, feeds }));
    const parts = [text, ...task.feeds.map(([, { bytes }]) => bytes)];
    if (slot < 0 || parts.reduce((sum, { length }) => sum + length, 0) > SLOT_BYTES) return undefined;
    const room = this.#bytesOf(slot);
    let end = 0;
    for (const part of parts) {
      room.set(part, end);
      end += part.length;
    }
    this.#textLengths[slot] = text.length;
    Atomics.store(this.#states, slot, id);
    return slot;
  }

  /** For when the run's message arrives. Tells whether the run was still waiting. */
  withdraw(slot: number, id: number): boolean {
    return Atomics.compareExchange(this.#states, slot, id, FREE) === id;
  }

  /** Each run that waits and can start, with its id. The others start when their messages arrive. */
  *take(canStart: (task: RunTask) => boolean): Generator<[number, RunTask]> {
    for (let slot = 0; slot < SLOTS; slot++) {
      const id = Atomics.load(this.#states, slot);
      if (id === FREE) continue;
      const task = this.#read(slot);
      if (!canStart(task)) continue;
      Atomics.store(this.#states, slot, FREE);
      yield [id, task];
    }
  }

  #read(slot: number): RunTask {
    const room = this.#bytesOf(slot);
    let end = 0;
    function next(length: number) {
      end += length;
      return room.slice(end - length, end);
    }
    const letter: Letter = JSON.parse(new TextDecoder().decode(next(this.#textLengths[slot] as number)));
    return { ...letter, feeds: letter.feeds.map(([name, tensor]) => [name, { ...tensor, bytes: next(tensor.bytes) }]) };
  }

  #bytesOf(slot: number): Uint8Array {
    return new Uint8Array(this.buffer, 8 * SLOTS + slot * SLOT_BYTES, SLOT_BYTES);
  }
}
