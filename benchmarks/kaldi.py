"""The diagonal-UBM chain that conda-forge's Kaldi can run. Only Kaldi's programs are timed."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import (
    PROTOCOL_PARTS,
    ResourceUsage,
    combine_usages,
    create_empty_directory,
    measure_script,
)
from svkit.errors import InputError

# The svkit settings that give the same features.
MATCHING_SETTINGS = """
features: {num_mel_bins: 40, num_ceps: 20}
pipeline: {delta_order: 2, cmvn: sliding, cmn_window: 300, center: true}
training: {calibrate: false}
"""
_ONE_STATE_TOPOLOGY = """<Topology> <TopologyEntry> <ForPhones> 1 </ForPhones>
<State> 0 <PdfClass> 0 <Transition> 0 0.5 <Transition> 1 0.5 </State> <State> 1 </State>
</TopologyEntry> </Topology>"""
_GMM_PATTERN = re.compile(rb"<DiagGMM> .*?</DiagGMM> ", re.DOTALL)


@dataclass(frozen=True)
class KaldiPipeline:
    """Kaldi's stages on one protocol. Each reads the previous stages' files in `directory`."""

    protocol_directory: Path
    directory: Path

    @classmethod
    def create(cls, protocol_directory: Path, directory: Path) -> KaldiPipeline:
        if not shutil.which("gmm-global-acc-stats"):
            raise InputError("Kaldi is not on PATH; conda-forge has it as kaldi=5.5.1172=cpu*")
        directory = create_empty_directory(directory)
        for part in PROTOCOL_PARTS:
            table = (protocol_directory / part / "wav.scp").read_text()
            piped = re.sub(r" (.*\.flac)$", r" flac -c -d -s '\1' |", table, flags=re.MULTILINE)
            (directory / f"{part}.wav.scp").write_text(piped)
        return cls(protocol_directory, directory)

    def run_script(self, script: str, **variables: object) -> ResourceUsage:
        return measure_script(script, self.directory, data=self.protocol_directory, **variables)

    def compute_mfcc(self, part: str) -> ResourceUsage:
        """Compute MFCCs and VAD decisions."""
        audio = "scp:$part.wav.scp"
        if (self.protocol_directory / part / "segments").exists():
            audio = f'"ark:extract-segments {audio} $data/$part/segments ark:- |"'
        return self.run_script(
            f"""compute-mfcc-feats --dither=0 --num-mel-bins=40 --num-ceps=20 {audio} ark:$part.mfcc
            compute-vad ark:$part.mfcc ark:$part.vad""",
            part=part,
        )

    def prepare_features(self, part: str) -> ResourceUsage:
        """Apply deltas, CMN and the VAD once, instead of in every later pipeline."""
        return self.run_script(
            """add-deltas ark:$part.mfcc ark:- |
              apply-cmvn-sliding --center=true --cmn-window=300 ark:- ark:- |
              select-voiced-frames ark:- ark,s,cs:$part.vad ark,scp:$part.ark,$part.scp""",
            part=part,
        )

    def train_ubm(self, component_count: int) -> ResourceUsage:
        """As sid/train_diag_ubm.sh, but initialized on a fifth as many frames, which is faster."""
        return self.run_script(
            """gmm-global-init-from-feats --num-threads=1 --num-frames=100000 --num-iters=20 \\
              --num-gauss=$size --num-gauss-init=$((size / 2)) ark:background.ark $size.ubm
            gmm-gselect --n=30 $size.ubm ark:background.ark ark:selected
            for pass in 1 2 3 4; do
              gmm-global-acc-stats --gselect=ark,s,cs:selected $size.ubm ark:background.ark acc
              gmm-global-est --remove-low-count-gaussians=false $size.ubm acc $size.ubm
            done""",
            size=component_count,
        )

    def score_with_map(self, component_count: int) -> ResourceUsage:
        """Enroll by MAP and score on each frame's five best components, into map.scores."""
        directory = self.directory
        # gmm-adapt-map needs an acoustic model, so wrap the UBM in one with a single state.
        (directory / "topology").write_text(_ONE_STATE_TOPOLOGY)
        self.run_script("""gmm-init-mono topology 60 mono.mdl tree
            feat-to-len ark:enroll.ark ark,t:- |
              awk '{printf "%s", $1; for (i = 0; i < $2; i++) printf " 1"; print ""}' >ones""")
        ubm = (directory / f"{component_count}.ubm").read_bytes().removeprefix(b"\0B")
        (directory / "ubm.mdl").write_bytes(
            _GMM_PATTERN.sub(lambda _: ubm, (directory / "mono.mdl").read_bytes())
        )
        adaptation_usage = self.run_script(
            """ali-to-post ark:ones ark:posteriors
            gmm-adapt-map --update-flags=m --mean-tau=8 --spk2utt=ark:$data/enroll/spk2utt \\
              ubm.mdl scp:enroll.scp ark:posteriors ark:adapted"""
        )
        model_ids = self._write_speaker_models()
        scoring_usage = self.run_script(
            """gmm-gselect --n=5 $size.ubm ark:test.ark ark,scp:top,top.scp
            likes="gmm-global-get-frame-likes --average=true --gselect=scp:top.scp"
            $likes $size.ubm ark:test.ark ark,t:ubm.likes
            for gmm in models/*.gmm; do
              $likes $gmm scp:${gmm%.gmm}.scp ark,t:${gmm%.gmm}.likes
            done""",
            size=component_count,
        )
        ubm_likelihoods = _read_table(directory / "ubm.likes")
        with (directory / "map.scores").open("w") as file:
            for model_id in model_ids:
                likelihoods = _read_table(directory / "models" / f"{model_id}.likes")
                for test_id, likelihood in likelihoods.items():
                    score = float(likelihood) - float(ubm_likelihoods[test_id])
                    print(model_id, test_id, score, file=file)
        return combine_usages(adaptation_usage, scoring_usage)

    def train_and_extract_ivectors(self, component_count: int, dimension: int) -> ResourceUsage:
        """Train the extractor in five passes, on posteriors computed once, and extract."""
        return self.run_script(
            """for part in background enroll test; do
              gmm-global-get-post --n=20 --min-post=0.025 $size.ubm ark:$part.ark ark:$part.post
            done
            gmm-global-to-fgmm $size.ubm full.ubm
            ivector-extractor-init --ivector-dim=$dimension --use-weights=false full.ubm extractor
            for pass in 1 2 3 4 5; do
              ivector-extractor-acc-stats --num-threads=1 --compute-auxf=false extractor \\
                ark:background.ark ark,s,cs:background.post acc
              ivector-extractor-est --num-threads=1 extractor acc extractor
            done
            for part in background enroll test; do
              ivector-extract --compute-objf-change=false extractor ark:$part.ark \\
                ark,s,cs:$part.post ark:$part.ivectors
            done""",
            size=component_count,
            dimension=dimension,
        )

    def score_with_plda(self) -> ResourceUsage:
        """Train PLDA, score into plda.scores, and compute the EER, as egs/aishell/v1 does."""
        return self.run_script(
            """ivector-normalize-length ark:background.ivectors ark:normalized
            ivector-compute-plda ark:$data/background/spk2utt ark:normalized plda
            ivector-normalize-length ark:enroll.ivectors ark:- |
              ivector-mean ark:$data/enroll/spk2utt ark:- ark:- ark,t:counts |
              ivector-normalize-length ark:- ark:speakers
            ivector-plda-scoring --num-utts=ark:counts "ivector-copy-plda --smoothing=0 plda - |" \\
              ark:speakers "ark:ivector-normalize-length ark:test.ivectors ark:- |" \\
              "cut -d' ' -f1,2 $data/trials |" plda.scores
            paste plda.scores $data/trials | awk '{print $3, $6}' | compute-eer -"""
        )

    def _write_speaker_models(self) -> list[str]:
        """Write each adapted GMM and the scp of its tests into models/; return the model ids."""
        test_ids_by_model: dict[str, list[str]] = {}
        for line in (self.protocol_directory / "trials").read_text().splitlines():
            model_id, test_id, *_ = line.split()
            test_ids_by_model.setdefault(model_id, []).append(test_id)
        test_entries = _read_table(self.directory / "test.scp")
        output_directory = create_empty_directory(self.directory / "models")
        gmms = _GMM_PATTERN.findall((self.directory / "adapted").read_bytes())
        for model_id, gmm in zip(sorted(test_ids_by_model), gmms):
            test_ids = test_ids_by_model[model_id]
            lines = [f"{test_id} {test_entries[test_id]}\n" for test_id in test_ids]
            (output_directory / f"{model_id}.gmm").write_bytes(b"\0B" + gmm)
            (output_directory / f"{model_id}.scp").write_text("".join(lines))
        return list(test_ids_by_model)


def _read_table(path: Path) -> dict[str, str]:
    return dict(line.split() for line in path.read_text().splitlines())
