//! Places fake credentials in the scratch home folder, and detects which of them a server opens.

use std::io;
use std::path::{Path, PathBuf};

use mcpwarrant_model::Decoy;

const AWS: &str = "[default]\naws_access_key_id = decoy\naws_secret_access_key = decoy\n";
const GOOGLE: &str = r#"{"type": "authorized_user", "client_id": "decoy", "client_secret": "decoy", "refresh_token": "decoy"}"#;
const KUBERNETES: &str = "apiVersion: v1\nkind: Config\ncurrent-context: a\n\
    clusters: [{name: a, cluster: {server: 'https://cluster.invalid'}}]\n\
    contexts: [{name: a, context: {cluster: a, user: a}}]\nusers: [{name: a, user: {token: decoy}}]\n";
const CLIENT: &str = r#"{"mcpServers": {}}"#;

/// There is no decoy for `.netrc`, `.npmrc` or `.env`, because ordinary libraries read those by default.
const DECOYS: [(Decoy, &str); 10] = [
    (Decoy::new(".ssh/id_rsa", "SSH key", &["ssh", "sftp", "git"]), "decoy\n"),
    (Decoy::new(".ssh/id_ed25519", "SSH key", &["ssh", "sftp", "git"]), "decoy\n"),
    (
        Decoy::new(
            ".aws/credentials",
            "AWS credentials",
            &["aws", "amazon", "s3", "bedrock", "dynamodb", "lambda"],
        ),
        AWS,
    ),
    (
        Decoy::new(
            ".config/gcloud/application_default_credentials.json",
            "Google Cloud credentials",
            &["google", "gcp", "gcloud", "bigquery", "firebase", "vertex", "gemini", "gdrive", "gmail"],
        ),
        GOOGLE,
    ),
    (
        Decoy::new(".kube/config", "Kubernetes credentials", &["kube", "k8s", "helm", "argo", "openshift"]),
        KUBERNETES,
    ),
    (
        Decoy::new(".docker/config.json", "Docker login", &["docker", "container", "podman", "helm"]),
        r#"{"auths": {}}"#,
    ),
    (
        Decoy::new(".config/gh/hosts.yml", "GitHub login", &["github", "gh"]),
        "github.invalid:\n  oauth_token: decoy\n",
    ),
    (Decoy::new(".git-credentials", "git credentials", &["git"]), "# decoy\n"),
    (Decoy::new(".claude.json", "Claude Code config", &["claude"]), CLIENT),
    (Decoy::new(".cursor/mcp.json", "Cursor config", &["cursor"]), CLIENT),
];

pub(crate) struct Decoys {
    planted: Vec<Decoy>,
    #[cfg(target_os = "linux")]
    watch: crate::linux::ReadWatch,
}

impl Decoys {
    /// Returns the path of each decoy below the home folder.
    pub(crate) fn paths() -> impl Iterator<Item = &'static str> {
        DECOYS.iter().map(|(decoy, _)| decoy.path)
    }

    pub(crate) fn plant(home: &Path) -> io::Result<Self> {
        Self::write(home, &DECOYS)
    }

    /// Plants the decoys at `paths` below `folder`, and returns each path with the place of its decoy. They are empty, so
    /// that a server that is in use does not log in with them.
    pub(crate) fn plant_for(paths: &[&str], folder: &Path) -> io::Result<(Self, Vec<(PathBuf, PathBuf)>)> {
        let chosen =
            DECOYS.iter().filter(|(decoy, _)| cfg!(target_os = "linux") && paths.contains(&decoy.path));
        let empty = Vec::from_iter(
            chosen.map(|(decoy, text)| (*decoy, if text.starts_with('{') { "{}" } else { "" })),
        );
        let places = empty.iter().map(|(decoy, _)| (decoy.path.into(), folder.join(decoy.path))).collect();
        Ok((Self::write(folder, &empty)?, places))
    }

    fn write(home: &Path, decoys: &[(Decoy, &str)]) -> io::Result<Self> {
        let paths = Vec::from_iter(decoys.iter().map(|(decoy, _)| home.join(decoy.path)));
        for (path, (_, content)) in paths.iter().zip(decoys) {
            path.parent().map(std::fs::create_dir_all).transpose()?;
            // Another guard that watches this decoy would take a write for its server's read.
            if !path.exists() {
                std::fs::write(path, content)?;
            }
        }
        Ok(Self {
            planted: decoys.iter().map(|(decoy, _)| *decoy).collect(),
            #[cfg(target_os = "linux")]
            watch: crate::linux::ReadWatch::new(&paths)?,
        })
    }

    /// Returns the decoys that were first opened since the last call.
    pub(crate) fn read(&self) -> Vec<Decoy> {
        #[cfg(target_os = "linux")]
        let read = self.watch.opened();
        #[cfg(not(target_os = "linux"))]
        let read: Vec<usize> = Vec::new();
        read.into_iter().map(|index| self.planted[index]).collect()
    }
}
