// What smaller weights cost.

import { LowtorchError } from '../error.ts';
import type { Report as CoreReport, Savings, WeightType, WriteOptions } from '../generated/types.js';
import type { Tensor, Tensors } from '../tensor.ts';
import { errorOf, type OutputError } from './compare.ts';
import { type Opened, withTrial } from './trial.ts';

/** A conversion streams, and a run does not. A larger model is not loaded unasked. */
const MAX_MEASURED_BYTES = 2e9;

export interface WeightsReport extends Savings {
  type: WeightType;
  /** Of the new file against the source, on the example inputs. If that could not be run, a warning says why. */
  errors: OutputError[] | null;
}

export interface Report extends Omit<CoreReport, 'weights'> {
  /** Only with the option `weights`. */
  weights: WeightsReport | null;
}

/** The default inputs are the examples. */
export async function roundingErrors(model: Opened, asWritten: WriteOptions, given?: Tensors): Promise<OutputError[]> {
  const { feeds, expected } = await withTrial(model, {}, async (trial) => {
    const feeds = given ?? (await trial.exampleInputs());
    return { feeds, expected: await trial.run(feeds) };
  });
  const got = await withTrial(model, { asWritten }, (trial) => trial.run(feeds));
  const errors: OutputError[] = [];
  for (const [name, tensor] of Object.entries(expected)) {
    errors.push(await errorOf(name, { got: got[name] as Tensor, expected: tensor, signal: model.driver.signal }));
  }
  return errors;
}

export async function withWeightErrors(report: CoreReport, model: Opened, options: WriteOptions): Promise<Report> {
  const { weights: savings, warnings } = report;
  if (!savings || !options.weights) return { ...report, weights: null };
  const weights: WeightsReport = { type: options.weights, ...savings, errors: null };
  const unmeasured = (reason: string) => ({
    ...report,
    weights,
    warnings: [...warnings, `the error of the ${weights.type} weights was not measured: ${reason}`],
  });
  if (report.onnxBytes + report.externalDataBytes + savings.savedBytes > MAX_MEASURED_BYTES) {
    return unmeasured('the model is larger than 2 GB. Compare the outputs in a native runtime.');
  }
  try {
    return { ...report, weights: { ...weights, errors: await roundingErrors(model, options) } };
  } catch (error) {
    if (error instanceof LowtorchError) return unmeasured(error.message);
    throw error;
  }
}
