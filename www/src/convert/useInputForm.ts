import { inspect } from 'lowtorch';
import { useMemo, useState } from 'preact/hooks';
import type { OpenModel } from '../ui/model.ts';
import { useWork, type Work } from '../ui/work.ts';
import { type Argument, argumentsOf, inputsOf } from './arguments.ts';

export interface InputForm {
  rows: Argument[];
  isEdited: boolean;
  /** Whether the rows say something else than the model in use. */
  isPending: boolean;
  /** The model with the rows that were last applied. */
  applied: OpenModel | undefined;
  check: Work<void>;
  edit(rows: Argument[]): void;
  apply(rows?: Argument[]): void;
  reset(): void;
}

interface Edits {
  /** Edits hold only for the rows that they began with. */
  stated: Argument[];
  rows?: Argument[];
  applied?: { rows: Argument[]; model: OpenModel };
}

/** The form of a model's inputs. `original` is the model as its file has it. */
export function useInputForm(original: OpenModel | undefined): InputForm {
  const stated = useMemo(() => (original ? argumentsOf(original) : []), [original?.info]);
  const [edits, setEdits] = useState<Edits>({ stated });
  const { rows = stated, applied } = edits.stated === stated ? edits : {};
  const check = useWork<void>([stated]);

  function edit(next: Argument[]) {
    check.cancel();
    setEdits({ stated, rows: next, applied });
  }

  function apply(next = rows) {
    if (!original) return;
    edit(next);
    check.start(async (controls) => {
      const options = { ...original.options, inputs: inputsOf(next, stated) };
      const info = await inspect(original.source, { ...options, ...controls });
      setEdits({ stated, rows: next, applied: { rows: next, model: { ...original, options, info } } });
    });
  }

  function reset() {
    check.cancel();
    setEdits({ stated });
  }

  const wordsOf = (own: Argument[]) => JSON.stringify(own.map(({ kind, text }) => [kind, text]));
  const isPending = wordsOf(rows) !== wordsOf(applied?.rows ?? stated);
  return { rows, isEdited: rows !== stated, isPending, applied: applied?.model, check, edit, apply, reset };
}
