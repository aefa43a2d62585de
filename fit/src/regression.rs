//! Fits a logistic regression to sparse rows.

/// A larger value pulls the weights less strongly towards zero.
const INVERSE_L2_PENALTY: f32 = 3.0;
const STEPS: usize = 400;

pub type Features = [(usize, f32)];

pub struct Row<'a> {
    pub features: &'a Features,
    pub is_attack: bool,
}

pub fn score(weights: &[f32], features: &Features) -> f32 {
    features.iter().map(|(feature, amount)| weights[*feature] * amount).sum()
}

/// Runs Adam on the full gradient, so the same rows always give the same weights.
pub fn fit(rows: &[Row<'_>], width: usize) -> Vec<f32> {
    let mut weights = vec![0.0; width];
    let mut moments = vec![(0.0_f32, 0.0_f32); width];
    for step in 1..=STEPS {
        let mut gradient: Vec<_> = weights.iter().map(|weight| weight / INVERSE_L2_PENALTY).collect();
        for row in rows {
            let chance = 1.0 / (1.0 + (-score(&weights, row.features)).exp());
            let error = chance - f32::from(row.is_attack);
            row.features.iter().for_each(|(feature, amount)| gradient[*feature] += error * amount);
        }
        let rate = 0.1 * (1.0 - step as f32 / STEPS as f32);
        for ((weight, (mean, square)), slope) in weights.iter_mut().zip(&mut moments).zip(gradient) {
            (*mean, *square) = (0.9 * *mean + 0.1 * slope, 0.99 * *square + 0.01 * slope * slope);
            *weight -= rate * *mean / (square.sqrt() + 1e-6);
        }
    }
    weights
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_telling_feature_gets_weight() {
        let (attack, honest) = ([(0, 1.0), (2, 1.0)], [(1, 1.0), (2, 1.0)]);
        let row = |features, is_attack| Row { features, is_attack };
        let weights = fit(&[row(&attack, true), row(&honest, false)], 3);
        assert!(weights[0] > 0.5 && weights[1] < -0.5 && weights[2].abs() < 0.05, "{weights:?}");
    }
}
