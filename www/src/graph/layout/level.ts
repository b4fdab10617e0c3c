// A level is the direct children of one group. Each is placed by itself, in rows from the top down.

export interface Size {
  width: number;
  height: number;
}

export interface Rect extends Size {
  x: number;
  y: number;
}

export interface Level {
  /** In an order in which every link leads forwards. */
  sizes: Size[];
  links: { from: number; to: number }[];
  /** So many of the first boxes are the points where values enter the group. */
  entries: number;
  /** So many of the last are those where they leave. */
  exits: number;
}

/** A centre line through a row, or through several. */
export interface Upright {
  x: number;
  top: number;
  bottom: number;
}

export interface Placement {
  /** Of each box, which is in the middle of its row. */
  boxes: Upright[];
  /** Where each link passes the rows between its ends. */
  lanes: Upright[][];
}

export const ROW_GAP = 44;
export const BOX_GAP = 28;
export const LANE_GAP = 14;

/** An element that is known to be there. */
export const at = <T>(list: ArrayLike<T>, index: number) => list[index] as T;
