// A shared memory reserves its largest size at once, and phones refuse to reserve 4 GB.

const PAGE_BYTES = 2 ** 16;
/** The sizes that are tried, each half of the one before. */
const MOST_PAGES = 2 ** 16;
const LEAST_PAGES = 2 ** 10;

export interface Reservation {
  memory: WebAssembly.Memory;
  /** A sentence for when memory runs out, or nothing if this is all that wasm can address. */
  note: string;
}

export function reserveMemory(initial: number, maximum = MOST_PAGES): Reservation {
  try {
    const memory = new WebAssembly.Memory({ initial, maximum, shared: true });
    const megabytes = (maximum * PAGE_BYTES) / 2 ** 20;
    const note = ` This runtime refused to reserve 4 GB, so lowtorch has only ${megabytes} MB here.`;
    return { memory, note: maximum < MOST_PAGES ? note : '' };
  } catch (error) {
    if (!(error instanceof RangeError) || maximum <= LEAST_PAGES) throw error;
    return reserveMemory(initial, maximum / 2);
  }
}
