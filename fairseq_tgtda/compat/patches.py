"""Every change made to an imported fairseq. Each is harmless where it is not needed, on 0.12.2 or on main."""

from . import batches, checkpoints, encoder_layers, launch, precision, ranks, search, settings, user_dir


def apply_patches() -> None:
    batches.patch_length_buckets()
    batches.patch_last_batch()
    batches.patch_resumed_batching()
    checkpoints.allow_checkpoint_types()
    checkpoints.patch_checkpoint_copy()
    encoder_layers.patch_fused_encoder_layer()
    encoder_layers.patch_torch_version_parsing()
    launch.patch_torchrun_detection()
    launch.patch_cpu_rank_launch()
    precision.patch_amp_unscaling()
    precision.patch_bf16_flag()
    precision.patch_master_weights()
    ranks.patch_distributed_options()
    ranks.patch_default_ddp()
    search.patch_ngram_blocking()
    settings.patch_checkpoint_loading()
    settings.patch_registry_names()
    settings.patch_fasta_paths()
    user_dir.patch_user_dir()
