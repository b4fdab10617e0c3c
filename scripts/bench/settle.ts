/** Idle threads spin for a while, which must not cost the other side a core. */
const SETTLING_MILLISECONDS = 60;

export async function settle(threads: number): Promise<void> {
  if (threads > 1) await new Promise((resolve) => setTimeout(resolve, SETTLING_MILLISECONDS));
}
