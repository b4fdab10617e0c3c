import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { save } from '../ui/save.ts';
import { useWork } from '../ui/work.ts';
import { Drafter } from './drafter.ts';
import type { Scene } from './layout/scene.ts';
import { type Question, unfoldedBy } from './messages.ts';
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
  const saving = useWork<void>();
  const [{ drawing, aim }, setShown] = useState<{ drawing?: Drawing; aim?: Aim }>({});
  const [picked, pick] = useState<string>();
  /** Asked for and not yet drawn, so that it is asked again of a new graph. */
  const pending = useRef<{ question: Question; aim?: Aim }>(undefined);
  const unfolded = drawing?.unfolded ?? [];
  /** What will be unfolded when the layout that is under way has ended. */
  const intended = () =>
    work.busy && pending.current ? unfoldedBy(pending.current.question, drawing?.items ?? []) : unfolded;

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

  const hadGraph = useRef(false);
  // Not deferred, since an answer that came meanwhile would be undone by what this render knows.
  useLayoutEffect(() => {
    // Lowering replaces the graph of an opening model, which must not overrule Cancel.
    const staysCancelled = hadGraph.current && work.wasCancelled && !drawing;
    hadGraph.current = drafter !== undefined;
    if (drafter && !staysCancelled) redraw();
    else if (work.busy) work.cancel();
    return () => drafter?.close();
  }, [drafter]);

  return {
    drawing: graph && drawing,
    aim,
    work,
    saving,
    picked,
    pick,
    redraw,
    /** Picks an item, and unfolds what hides it. */
    show(key: string, move: Aim['move'] = 'centre') {
      pick(key);
      const isDrawn = !work.busy && drawing?.graph === graph && drawing?.boxes.some((box) => box.key === key);
      if (isDrawn) setShown({ drawing, aim: { key, move } });
      else draw({ unfolded: intended(), reveal: key }, { key, move });
    },
    toggle(key: string) {
      pick(key);
      const others = intended().filter((other) => other !== key);
      draw({ unfolded: unfolded.includes(key) ? others : [...others, key] }, { key, move: 'keep' });
    },
    unfoldAll: () => draw({ unfolded: 'all' }),
    foldAll: () => draw({ unfolded: [] }),
    saveAs(name: string) {
      if (!drawing) return;
      saving.start(async ({ signal }) => {
        // A worker of its own, since a new layout ends the one that is busy.
        const writer = new Drafter(drawing.graph, drafter?.outputNames);
        const { svg } = await writer.ask({ unfolded, asSvg: true }, signal).finally(() => writer.close());
        if (svg) save(svg, name);
      });
    },
  };
}
