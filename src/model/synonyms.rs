//! Other simulators' and textbooks' names for our keys, where edit distance would not find a suggestion.

/// A key, and its synonyms in lower case.
const SYNONYMS: &[(&str, &[&str])] = &[
    ("model", &["activation", "type", "neuron"]),
    ("size", &["n", "count", "neurons"]),
    ("threshold", &["theta", "v_th", "vt"]),
    ("refractory", &["t_ref", "tau_ref"]),
    ("rest", &["e_l", "v_rest"]),
    ("drive", &["i_e", "current"]),
    ("from", &["source", "pre"]),
    ("to", &["target", "post"]),
    ("connect", &["rule"]),
    ("rate", &["learning_rate", "lr", "eta"]),
];

/// The help text for an unknown key in a table that has the `known` keys.
pub(super) fn find_hint(unknown: &str, known: &[&str]) -> Option<String> {
    let unknown = unknown.to_lowercase();
    if ["bias", "biases", "intercept"].contains(&unknown.as_str()) {
        return ["threshold", "weight", "learn_threshold"].iter().any(|key| known.contains(key)).then(|| {
            "a bias b is `threshold = -b` in the population that receives it; for `lif` units it is `drive = b`".into()
        });
    }
    let (key, _) = SYNONYMS.iter().find(|(key, synonyms)| known.contains(key) && synonyms.contains(&&*unknown))?;
    Some(format!("did you mean `{key}`?"))
}
