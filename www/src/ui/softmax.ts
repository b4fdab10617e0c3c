export function softmax(scores: Float32Array | Float64Array): Float64Array {
  let max = Number.NEGATIVE_INFINITY;
  for (const score of scores) max = Math.max(max, score);
  const powers = Float64Array.from(scores, (score) => Math.exp(score - max));
  const sum = powers.reduce((sum, power) => sum + power);
  return powers.map((power) => power / sum);
}
