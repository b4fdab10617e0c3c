import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import { save } from '../ui/save.ts';
import { useWork } from '../ui/work.ts';
import { Drafter } from './drafter.ts';
import type { Scene } from './layout/scene.ts';
import type { Question } from './messages.ts';
import type { Graph, Item } from './tree.ts';

export interface Drawing extends Scene {
  graph: Graph;
  items: Item[];
  unfolded: string[];
}

/** What the camera does about a box: puts it in the middle, or keeps it where it was and in view. */
export interface Aim {
  key: string;
  move: 'centre' | 'keep';
}

export type Explorer = ReturnType<typeof useExplorer>;

/** One graph's drawing, with what is unfolded and picked in it. These outlast a change of the graph. */
export function useExplorer(graph: Graph | undefined, outputNames?: string[]) {
  const drafter = useMemo(() => graph && new Drafter(graph, outputNames), [graph]);
  const work = useWork<void>();
  const [{ drawing, aim }, setShown] = useState<{ drawing?: Drawing; aim?: Aim }>({});
  const [picked, pick] = useState<string>();
  /** Asked for and not yet drawn, so that it is asked again of a new graph. */
  const pending = useRef<{ question: Question; aim?: Aim }>(undefined);
  const unfolded = drawing?.unfolded ?? [];

  function draw(question: Question, aim?: Aim) {
    pending.current = { question, aim };
    if (!drafter) return;
    work.start(async ({ signal }) => {
      const reply = await drafter.ask(question, signal);
      pending.current = undefined;
      setShown({ drawing: { ...reply, graph: drafter.graph }, aim });
    });
  }
  const redraw = () => draw(pending.current?.question ?? { unfolded }, pending.current?.aim);

  useEffect(() => {
    if (drafter) redraw();
    else if (work.busy) work.cancel();
    return () => drafter?.close();
  }, [drafter]);

  return {
    drawing: graph && drawing,
    aim,
    work,
    picked,
    pick,
    redraw,
    /** Picks an item, and unfolds what hides it. */
    show(key: string, move: Aim['move'] = 'centre') {
      pick(key);
      const isDrawn = !work.busy && drawing?.graph === graph && drawing?.boxes.some((box) => box.key === key);
      if (isDrawn) setShown({ drawing, aim: { key, move } });
      else draw({ unfolded, reveal: key }, { key, move });
    },
    toggle(key: string) {
      pick(key);
      const others = unfolded.filter((other) => other !== key);
      draw({ unfolded: others.length < unfolded.length ? others : [...others, key] }, { key, move: 'keep' });
    },
    unfoldAll: () => draw({ unfolded: 'all' }),
    foldAll: () => draw({ unfolded: [] }),
    saveAs(name: string) {
      work.start(async ({ signal }) => {
        const svg = (await drafter?.ask({ unfolded, asSvg: true }, signal))?.svg;
        if (svg) save(svg, name);
      });
    },
  };
}
